#include "core/analysis/hangs/last_stacks.hpp"

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/model/samples.hpp"
#include "core/model/wire.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile {
namespace {

using recording::ThreadState;

// Fewer samples than these may all be of the moment at which the process was ended.
constexpr Time least_sampled_in_hang = 500ms;
// A thread stays in a frame if this share of its samples has it. The rest may be of a signal handler.
constexpr double share_to_stay = 0.9;
// The finding shows one stack that waits and a few that do not, so more need not reach the root.
constexpr size_t most_waiting_standings = 16, most_other_standings = 128;
// Of a stack, the innermost frames, and of each text in it. They bound the book's size in bytes.
constexpr size_t most_frames_in_book = 256, longest_text_in_book = 512;

// The time of one thread's samples.
struct ThreadTimes {
  using Key = std::tuple<Index, ThreadState, Index>;  // the stack, the state and the object
  std::map<Key, Time> times;
  Time total{0}, with_stack{0}, in_python{0};
};

std::map<Index, ThreadTimes> times_by_thread(const Timeline& timeline,
                                             std::initializer_list<std::span<const Slice>> lists,
                                             Interval span) {
  std::map<Index, ThreadTimes> threads;
  for (const std::span<const Slice> slices : lists) {
    for (const Slice& slice : slices) {
      const Time time = slice.span.within(span).length();
      if (time <= Time(0) || timeline.threads[slice.thread].child != 0) continue;
      const HostSample sample = sample_of(timeline, slice);
      if (!sample.has(recording::sample_mark::call_site))
        threads[sample.thread].times[{sample.stack, sample.state, sample.object}] += time;
    }
  }
  for (auto& [index, thread] : threads) {
    for (const auto& [key, time] : thread.times) {
      const std::vector<Index> nodes = nodes_of_stack(timeline, std::get<0>(key));
      thread.total += time;
      if (!nodes.empty()) thread.with_stack += time;
      if (std::any_of(nodes.begin(), nodes.end(),
                      [&](Index node) { return !timeline.stacks[node].is_native; }))
        thread.in_python += time;
    }
  }
  return threads;
}

// Of those that launch, the one that launches most. Autograd's has no Python frames unless it runs a hook, so
// one that has them comes first, even a main thread that launches nothing.
const ThreadTimes* launching_thread_of(const Timeline& timeline, const std::map<Index, ThreadTimes>& threads,
                                       const std::vector<size_t>& launches) {
  const ThreadTimes* chosen = nullptr;
  std::tuple<bool, bool, size_t> best;
  for (const auto& [index, thread] : threads) {
    const size_t count = index < launches.size() ? launches[index] : 0;
    if (thread.total < least_sampled_in_hang || (count == 0 && !timeline.threads[index].is_main)) continue;
    const std::tuple merit(2 * thread.in_python > thread.total, 2 * thread.with_stack > thread.total, count);
    if (chosen == nullptr || merit > best) std::tie(chosen, best) = std::pair(&thread, merit);
  }
  return chosen;
}

// The innermost frame that nearly all samples have. Where they are at several lines of one function, it is
// the commonest of those. Also returns whether they differ at all.
std::pair<Index, bool> shared_node(const Timeline& timeline, const ThreadTimes& thread) {
  std::map<Index, std::map<Index, Time>> callees;
  std::map<Index, Time> innermost;
  for (const auto& [key, time] : thread.times) {
    innermost[std::get<0>(key)] += time;
    for (const Index node : nodes_of_stack(timeline, std::get<0>(key)))
      callees[timeline.stacks[node].caller][node] += time;
  }
  const auto stays = [&](Time time) { return ratio(time, thread.with_stack) >= share_to_stay; };
  Index node = 0;
  while (callees.contains(node)) {
    const auto [callee, time] = largest_entry(callees[node]);
    if (!stays(time)) {
      const StackNode& frame = timeline.stacks[callee];
      Time in_function{0};
      for (const auto& [other, its_time] : callees[node]) {
        if (timeline.stacks[other].function == frame.function && timeline.stacks[other].file == frame.file)
          in_function += its_time;
      }
      if (stays(in_function)) return {callee, true};
      break;
    }
    node = callee;
  }
  return {node, node != 0 && !stays(innermost[node])};
}

Stack bounded_stack(Stack stack) {
  stack.erase(stack.begin(),
              stack.end() - static_cast<ptrdiff_t>(std::min(stack.size(), most_frames_in_book)));
  for (Frame& frame : stack) {
    frame.function = abridged(std::move(frame.function), longest_text_in_book);
    frame.file = abridged(std::move(frame.file), longest_text_in_book);
  }
  return stack;
}

// With what it was blocked on.
std::pair<Standing, std::string> standing_of_thread(const Timeline& timeline, const ThreadTimes& thread) {
  std::map<std::pair<Index, ThreadState>, Time> places;
  std::map<ThreadState, Time> states;
  for (const auto& [key, time] : thread.times) {
    places[{std::get<0>(key), std::get<1>(key)}] += time;
    states[std::get<1>(key)] += time;
  }
  Standing standing{{}, largest_entry(states).first};
  const auto [place, time] = largest_entry(places);
  Index node = place.first;
  if (place.second == ThreadState::running || 2 * time <= thread.total)
    std::tie(node, standing.moves) = shared_node(timeline, thread);
  if (2 * thread.with_stack <= thread.total) std::tie(node, standing.moves) = std::pair(0, false);
  standing.stack = bounded_stack(stack_at(timeline, node));

  std::map<Index, Time> objects;
  for (const auto& [key, its_time] : thread.times) {
    if (std::get<1>(key) == standing.state) objects[std::get<2>(key)] += its_time;
  }
  const auto [object, on_object] = largest_entry(objects);
  const bool is_named = object != no_index && 2 * on_object > states[standing.state];
  return {standing, is_named ? abridged(timeline.names[object], longest_text_in_book) : ""};
}

// CUDA waits by spinning, in calls such as item() that have no Python frame.
bool waits_unseen(const Standing& standing, const LastMoments& last) {
  const bool spins = standing.state == ThreadState::running || standing.state == ThreadState::device;
  const bool in_python = !standing.stack.empty() && !standing.stack.back().is_native;
  // A program may also have asked CUDA to block, and a thread may be waiting for the one that is in CUDA.
  if (last.unfinished.is_blocked && standing.state == ThreadState::lock && !standing.moves) return true;
  return spins && (last.inside || (last.unfinished.count > 0 && !(standing.moves && in_python)));
}

}  // namespace

uint64_t StandingBook::add(const Standing& standing) {
  const uint64_t key = recording::checksum(to_wire(standing));
  Entry& entry = entries[key];
  entry = {standing, entry.ranks + 1};
  return key;
}

StandingBook& StandingBook::operator+=(const StandingBook& other) {
  for (const auto& [key, entry] : other.entries) {
    const auto [known, is_new] = entries.try_emplace(key, entry);
    if (!is_new) known->second.ranks += entry.ranks;
  }
  // Of those that wait the common ones are kept, and of the others the rare ones.
  for (const bool waits : {true, false}) {
    std::vector<std::pair<size_t, uint64_t>> order;
    for (const auto& [key, entry] : entries) {
      if (entry.standing.waits == waits)
        order.emplace_back(waits ? SIZE_MAX - entry.ranks : entry.ranks, key);
    }
    std::sort(order.begin(), order.end());
    for (size_t place = waits ? most_waiting_standings : most_other_standings; place < order.size(); ++place)
      entries.erase(order[place].second);
  }
  return *this;
}

void LastStacksFinder::add(const Timeline& piece) {
  const std::span<const Slice> samples = piece.slices_of(Category::sample);
  launches_.resize(piece.threads.size());
  std::optional<Interval> gap;
  for (const GpuWork& work : piece.work) {
    if (work.launch != no_index) ++launches_[piece.calls[work.launch].thread];
    if (!work.finished) continue;
    if (last_finish_ != -never && work.span.end - last_finish_ >= least_hang)
      gap = {last_finish_, work.span.end};
    last_finish_ = std::max(last_finish_, work.span.end);
  }
  if (!gap) return;
  in_last_gap_.clear();
  std::copy_if(samples.begin(), samples.end(), std::back_inserter(in_last_gap_),
               [&](const Slice& sample) { return gap->holds(sample.span.start); });
}

LastStacks LastStacksFinder::find(const Timeline& last_piece, const ProcessInfo& process,
                                  const LastMoments& last, std::optional<Time> cancelled_at,
                                  StandingBook& book) const {
  // The samples of a process that was stopped are all from before that.
  if (last.progressed == -never || process.ending.stopped_at) return {};
  const auto in_last_piece =
      std::partition_point(in_last_gap_.begin(), in_last_gap_.end(),
                           [&](const Slice& one) { return one.span.start < last_piece.share.start; });
  std::vector<Interval> silences;
  if (!last.pauses.empty()) silences.push_back(last.pauses.back());
  silences.push_back({last.progressed, std::max(process.alive.end, process.ending.at.value_or(-never))});
  LastStacks found;
  for (Interval span : silences) {
    if (span.length() < least_hang) continue;
    if (cancelled_at > span.start + least_sampled_in_hang)
      span.end = std::min(span.end, cancelled_at.value_or(never));
    const auto threads = times_by_thread(
        last_piece, {{in_last_gap_.begin(), in_last_piece}, last_piece.slices_of(Category::sample)}, span);
    const ThreadTimes* thread = launching_thread_of(last_piece, threads, launches_);
    if (thread == nullptr) continue;
    auto [standing, object] = standing_of_thread(last_piece, *thread);
    standing.waits =
        shows_wait(standing.stack) || (span.start == last.progressed && waits_unseen(standing, last));
    if (!standing.stack.empty() || (standing.state != ThreadState::unknown && !standing.waits))
      found.stretches.push_back({span, book.add(standing), std::move(object)});
  }
  return found;
}

}  // namespace gpu_profile
