#include "core/collector/sources/progress/step_events.hpp"

#include <bit>
#include <cstring>

#include "core/base/text.hpp"
#include "core/collector/doorbell.hpp"
#include "core/collector/event_pool.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"

namespace gpu_profile {
namespace {

// The backward pass has a thread of its own, which launches about twice as much as the one that drives it.
constexpr uint64_t busiest_over_driving_thread = 5;
// After this many ranges in a row without a launch, the next ones take over the start of the last, which
// spares them the clock. Only the first step's length depends on a start.
constexpr uint32_t most_timed_empty_ranges = 64;
// Only this much of a name is matched with --gpu-profile-step.
constexpr size_t longest_given_name = 1024;

struct OpenStepRange {
  uint64_t identity = 0;
  StepMark start{};
  uint8_t name_size = 0;
  std::array<char, StepEvent::longest_name> name{};
};

struct StepThread {
  EventPool::Cursor cursor;
  uint8_t depth;
  uint32_t empty_ranges, update_depth;
  Ticks last_start;
  StepMark update_start;
  std::array<OpenStepRange, StepInterest::most_depths> nested;
  OpenStepRange loose;  // the latest that does not nest
  OpenStepRange given;
};
constinit thread_local StepThread step_thread{};

// It hides where the address is from, or the compiler would ask the dynamic loader again for each member.
StepThread& own_step_thread() {
  StepThread* thread = &step_thread;
  asm("" : "+r"(thread));
  return *thread;
}

struct GivenStep {
  std::string glob;
  std::string_view literal_start{};
};

// None of these is ever destroyed, since the program's threads go on until the very end.
EventPool step_pool;
const GivenStep* given_step = nullptr;
std::atomic<bool> has_step_pool{false}, looks_for_steps{false};
std::atomic<uint8_t> wanted_depths{0};
std::atomic<bool> wants_graphs{false}, wants_empty_ranges{false}, rings_for_events{false}, uses_peers{false};
std::atomic<uint64_t> wanted_stem{0}, open_step{0}, events_rung_for{0};

StepMark mark_of(const ProcessTally& tally) {
  return {.ticks = ticks_now(), .launches = tally.launches, .waited = tally.waited};
}

void send_step_event(StepEvent& event, const ProcessTally& tally) {
  if (!has_step_pool.load(std::memory_order_acquire)) return;
  event.end = mark_of(tally);
  event.own_launches = tally_of_thread != nullptr ? tally_of_thread->launches.get() : 0;
  event.drives = event.own_launches * busiest_over_driving_thread >= tally.of_busiest_thread;
  EventPool::Cursor& cursor = step_thread.cursor;
  const int callers_errno = errno;
  std::byte* const place = step_pool.reserve(cursor, sizeof event);
  errno = callers_errno;
  if (place == nullptr) return;
  std::memcpy(place, &event, sizeof event);
  step_pool.commit(cursor, sizeof event);
  if (rings_for_events.load(std::memory_order_relaxed) && std::has_single_bit(++events_rung_for))
    recorder_bell.ring();
}

void open_step_range(StepThread& thread, OpenStepRange& range, uint64_t identity, std::string_view name) {
  if (thread.empty_ranges < most_timed_empty_ranges || &range == &thread.given)
    thread.last_start = ticks_now();
  const ProcessTally tally = process_tally();
  range.identity = identity;
  range.start = {.ticks = thread.last_start, .launches = tally.launches, .waited = tally.waited};
  range.name_size = static_cast<uint8_t>(name.copy(range.name.data(), range.name.size()));
}

void close_step_range(StepThread& thread, OpenStepRange& range, StepEvent::Kind kind, uint8_t depth) {
  range.identity = 0;
  const ProcessTally tally = process_tally();
  if (kind == StepEvent::Kind::range && tally.launches == range.start.launches &&
      !wants_empty_ranges.load(std::memory_order_relaxed)) {
    thread.empty_ranges = std::min(thread.empty_ranges + 1, most_timed_empty_ranges);
    return;
  }
  thread.empty_ranges = 0;
  StepEvent event{.kind = kind, .depth = depth, .start = range.start};
  event.set_name({range.name.data(), range.name_size});
  send_step_event(event, tally);
}

bool is_given_step(std::string_view name) {
  if (!name.starts_with(given_step->literal_start)) return false;
  std::array<char, longest_given_name + 1> terminated;
  terminated[name.copy(terminated.data(), longest_given_name)] = '\0';
  return without_counter(name) == given_step->glob || glob_matches(given_step->glob, terminated.data());
}

}  // namespace

void prepare_step_events(const Settings& settings) {
  [[maybe_unused]] static const bool is_prepared = [&] {
    if (!step_pool.release_cursors_at_exit()) return false;
    step_pool.use(*new EventPool::Storage);
    looks_for_steps = !asks_for_no_steps(settings.step);
    if (settings.step && looks_for_steps) {
      auto* given = new GivenStep{*settings.step};
      given->literal_start = std::string_view(given->glob).substr(0, given->glob.find_first_of("*?[\\"));
      given_step = given;
    }
    has_step_pool = true;
    set_step_interest({});
    return true;
  }();
}

void set_step_interest(const StepInterest& interest) {
  if (!looks_for_steps) return;
  wanted_depths = std::min(interest.depths, StepInterest::most_depths);
  wants_graphs = interest.graphs;
  wanted_stem = interest.step_stem;
  steps_need_ranges = interest.depths > 0 || given_step != nullptr;
}

void take_ranges_without_launches() {
  wants_empty_ranges = true;
}

void ring_for_step_events(bool rings) {
  rings_for_events = rings;
}

void step_range_begins(uint64_t identity, std::string_view name, bool nests) {
  StepThread& thread = own_step_thread();
  if (given_step != nullptr && is_given_step(name)) {
    // After a missed pop, the call that was left open ends where the next begins.
    if (thread.given.identity != 0) close_step_range(thread, thread.given, StepEvent::Kind::given, 0);
    open_step_range(thread, thread.given, identity, name);
    open_step.store(identity, std::memory_order_relaxed);
    return;
  }
  if (thread.depth >= wanted_depths.load(std::memory_order_relaxed)) return;
  open_step_range(thread, nests ? thread.nested[thread.depth++] : thread.loose, identity, name);
  if (const uint64_t stem = wanted_stem.load(std::memory_order_relaxed); stem != 0 && stem == stem_hash(name))
    open_step.store(identity, std::memory_order_relaxed);
}

void step_range_ends(uint64_t identity) {
  StepThread& thread = own_step_thread();
  if (open_step.load(std::memory_order_relaxed) == identity) open_step.store(0, std::memory_order_relaxed);
  if (thread.given.identity == identity)
    return close_step_range(thread, thread.given, StepEvent::Kind::given, 0);
  if (thread.loose.identity == identity)
    return close_step_range(thread, thread.loose, StepEvent::Kind::range, thread.depth);
  for (uint8_t depth = thread.depth; depth-- > 0;) {
    if (thread.nested[depth].identity != identity) continue;
    thread.depth = depth;
    return close_step_range(thread, thread.nested[depth], StepEvent::Kind::range, depth);
  }
}

bool is_in_step_range() {
  return open_step != 0;
}

bool update_begins() {
  if (!looks_for_steps.load(std::memory_order_acquire)) return false;
  if (step_thread.update_depth++ == 0) step_thread.update_start = mark_of(process_tally());
  return true;
}

void update_ends(std::string_view name) {
  StepThread& thread = own_step_thread();
  if (thread.update_depth == 0 || --thread.update_depth > 0) return;
  StepEvent event{.kind = StepEvent::Kind::update, .start = thread.update_start};
  event.set_name(name);
  send_step_event(event, process_tally());
}

void note_collective(const CollectiveCall& call) {
  note_communication(false);
  StepEvent event{.kind = StepEvent::Kind::collective,
                  .is_replayed = call.is_replayed,
                  .object = call.communicator,
                  .sequence = call.sequence,
                  .bytes = call.bytes,
                  .size = call.size};
  event.set_name(call.name);
  send_step_event(event, process_tally());
}

void note_communicator(uint64_t communicator, uint32_t size) {
  StepEvent event{.kind = StepEvent::Kind::communicator, .object = communicator, .size = size};
  send_step_event(event, process_tally());
}

void note_communication(bool has_peer) {
  own_tally().other_progress.add(1);
  if (has_peer && !uses_peers.load(std::memory_order_relaxed)) uses_peers = true;
}

bool has_used_peers() {
  return uses_peers;
}

void note_graph_launch(uint64_t graph) {
  if (!wants_graphs.load(std::memory_order_relaxed)) return;
  StepEvent event{.kind = StepEvent::Kind::graph, .is_replayed = true, .object = graph};
  event.set_name("cudaGraphLaunch");
  send_step_event(event, process_tally());
}

void take_step_events(std::vector<StepEvent>& events) {
  events.clear();
  step_pool.drain([&](uint32_t thread, std::span<const std::byte> bytes) {
    for (; !bytes.empty(); bytes = bytes.subspan(sizeof(StepEvent))) {
      std::memcpy(&events.emplace_back(), bytes.data(), sizeof(StepEvent));
      events.back().thread = thread;
    }
  });
  const auto end_of = [](const StepEvent& event) { return event.end.ticks; };
  if (!std::ranges::is_sorted(events, {}, end_of)) std::ranges::stable_sort(events, {}, end_of);
}

}  // namespace gpu_profile
