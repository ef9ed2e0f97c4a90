#include "core/collector/sources/stacks/thread_watch.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/collector/sources/threads/descendants.hpp"
#include "core/recording/ticks.hpp"

namespace gpu_profile {
namespace {

// Python's threads are listed this often, or so that the listing takes this part of the time.
constexpr Time listing_period = 30ms;
constexpr int listing_pause_factor = 300;
// For the looks at the driving thread alone, this often will do.
constexpr Time listing_period_for_driver = 2s;
// Of Python's other threads, each tick asks this many whether they have run, and looks at this many.
constexpr size_t most_probes_in_tick = 32, most_looks_in_tick = 4;
// A thread that stays blocked gets a row this often, and all of them together one in this time.
constexpr Time rare_row_period = 1s, pause_between_rare_rows = 30ms;
// A look at all threads takes up to 100 us for each, and has to fit into a message.
constexpr size_t most_threads_now = 256;

bool has_thread(const std::vector<uint32_t>& threads, uint32_t thread) {
  return std::find(threads.begin(), threads.end(), thread) != threads.end();
}

uint64_t hash_of_look(const KeptLook& look) {
  uint64_t hash = recording::checksum(look.object) + static_cast<uint64_t>(look.sample.state);
  for (const KeptFrame& frame : look.python)
    hash = 31 * hash + recording::checksum(frame.function) + frame.line;
  return hash;
}

bool is_active(const recording::ThreadSample& sample) {
  return sample.state == recording::ThreadState::running || sample.state == recording::ThreadState::gil ||
         sample.marks != (sample.marks & recording::sample_mark::cut);
}

}  // namespace

ThreadWatch::ThreadWatch(const std::optional<cpython::Runtime>& python, bool wants_native,
                         SamplingRights rights)
    : wants_native_(wants_native), rights_(rights) {
  if (python) python_.emplace(memory_, *python);
}

void ThreadWatch::glance() {
  glance_ = python_ && !python_->is_baffled() ? python_->glance() : std::nullopt;
  has_python_ = (has_python_ || glance_) && !cannot_read_python();
}

void ThreadWatch::list_threads(Time now) {
  const Time began = read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (auto& [id, thread] : threads_) thread.python.reset();
  // Up to 3.11, the state of a thread that is about to start has the id of its maker, which comes later here.
  if (glance_) {
    for (const cpython::PythonThread& thread : python_->threads()) watched(thread.id).python = thread;
  }
  std::erase_if(threads_, [&](const auto& entry) {
    return !entry.second.python && !has_thread(always_, entry.first) && entry.first != driver_;
  });
  next_listing_ =
      now + std::max(listing_period, listing_pause_factor * (read_clock(CLOCK_THREAD_CPUTIME_ID) - began));
}

KeptLook ThreadWatch::look(uint32_t id, Watched& thread, bool with_native) {
  SeenState seen = thread.files.state(memory_, rights_.asks_sockets);
  KeptLook look{.sample = {.start = ticks_now(), .thread = id, .state = seen.state},
                .object = std::move(seen.object)};
  if (glance_ && thread.python) {
    const cpython::PythonStack stack = python_->stack_of(*thread.python, seen.blocked.has_value());
    look.python = kept_frames(stack.frames);
    look.sample.marks = stack.marks;
  }
  if (glance_ && glance_->is_in_gil(seen.futex)) {
    look.sample.state = recording::ThreadState::gil;
    look.sample.marks &= static_cast<uint8_t>(~recording::sample_mark::holds_gil);
  }
  if (with_native) {
    look.native = kept_frames(native_.look(id, seen.blocked));
    if (native_.was_cut() && look.python.empty()) look.sample.marks |= recording::sample_mark::cut;
  }
  return look;
}

void ThreadWatch::add(KeptLook look, Watched& thread, Time now, std::vector<KeptLook>& looks) {
  thread.shares.take(now, thread.cpu_time, thread.files.time_queued().value_or(Time(0)), 10, look.sample);
  thread.sampled = now;
  thread.is_active = is_active(look.sample);
  looks.push_back(std::move(look));
}

bool ThreadWatch::sample(const SamplingTick& tick, const std::vector<uint32_t>& launchers,
                         std::vector<KeptLook>& looks) {
  std::vector<uint32_t> always{static_cast<uint32_t>(process_)};
  std::copy_if(launchers.begin(), launchers.end(), std::back_inserter(always),
               [&](uint32_t id) { return id != static_cast<uint32_t>(process_); });
  for (const uint32_t id : std::exchange(always_, always)) {
    if (has_thread(always, id)) continue;
    watched(id).files.keep_open(false);
    native_.forget(id);
  }
  glance();
  if (tick.now >= next_listing_) list_threads(tick.now);
  // The holder may be newer than the list.
  if (const auto holder = glance_ ? python_->last_holder() : std::nullopt) {
    watched(holder->id).python = holder;
    if (glance_->gil.locked == 1 && !has_thread(always, holder->id)) always.push_back(holder->id);
  }

  bool waits = false;
  for (const uint32_t id : always) {
    Watched& thread = watched(id);
    const bool leads = has_thread(always_, id);
    const std::optional<Time> cpu_time = cpu_time_of_thread(id);
    if (!cpu_time) {
      native_.forget(id);
      continue;
    }
    thread.cpu_time = *cpu_time;
    thread.last_seen = 0;
    thread.files.keep_open(leads && rights_.keeps_files_open);
    KeptLook seen = look(id, thread, leads && takes_native());
    using enum recording::ThreadState;
    // Autograd's thread is nearly always blocked, and waits for no child.
    waits |= leads && !seen.python.empty() &&
             (seen.sample.state == lock || seen.sample.state == io || seen.sample.state == child);
    seen.duration = tick.period;
    add(std::move(seen), thread, tick.now, looks);
  }
  sample_others(tick, looks);
  return waits;
}

// They take turns. One that has not run since its last turn cannot have changed, so it needs no look.
void ThreadWatch::sample_others(const SamplingTick& tick, std::vector<KeptLook>& looks) {
  const size_t most_probes = most_probes_in_tick * tick.allowance,
               most_looks = most_looks_in_tick * tick.allowance;
  const size_t ticks_in_turn = std::max({(threads_.size() + most_probes - 1) / most_probes,
                                         (lively_in_last_turn_ + most_looks - 1) / most_looks, size_t{1}});
  const Time turn = tick.period * static_cast<int64_t>(ticks_in_turn);
  const Time rare = std::max({rare_row_period, turn, pause_between_rare_rows * std::ssize(threads_)});
  next_rare_row_ = std::max(next_rare_row_, tick.now - tick.period - pause_between_rare_rows);

  size_t looked = 0;
  auto next = threads_.upper_bound(last_probed_);
  for (size_t left = std::min(threads_.size(), most_probes); left > 0 && looked < most_looks; --left) {
    if (next == threads_.end()) {
      next = threads_.begin();
      lively_in_last_turn_ = std::exchange(lively_in_this_turn_, 0);
    }
    auto& [id, thread] = *next++;
    last_probed_ = id;
    const auto cpu_time = thread.python && thread.sampled != tick.now ? cpu_time_of_thread(id) : std::nullopt;
    if (!cpu_time) continue;
    const bool stirs = std::exchange(thread.cpu_time, *cpu_time) != *cpu_time;
    const bool is_due = tick.now - thread.sampled >= rare && tick.now >= next_rare_row_;
    if (!stirs && !thread.is_active && !is_due) continue;
    ++looked;
    if (stirs || thread.is_active) ++lively_in_this_turn_;
    KeptLook seen = look(id, thread, false);
    const uint64_t hash = hash_of_look(seen);
    if (std::exchange(thread.last_seen, hash) == hash && !is_active(seen.sample)) {
      if (!is_due) continue;
      next_rare_row_ += pause_between_rare_rows;
    }
    seen.duration = is_active(seen.sample) ? turn : rare;
    add(std::move(seen), thread, tick.now, looks);
  }
}

std::optional<KeptLook> ThreadWatch::look_at_driver(uint32_t driver, Time now) {
  glance();
  const uint32_t before = std::exchange(driver_, driver);
  if (before != driver && before != 0 && !has_thread(always_, before)) {
    watched(before).files.keep_open(false);
    native_.forget(before);
  }
  if (before != driver || now >= next_listing_for_driver_) {
    list_threads(now);
    next_listing_for_driver_ = std::max(now + listing_period_for_driver, next_listing_);
  }
  std::optional<KeptLook> seen;
  for (const uint32_t id : {driver, static_cast<uint32_t>(process_)}) {
    if ((seen && id == driver) || !cpu_time_of_thread(id)) continue;
    Watched& thread = watched(id);
    thread.files.keep_open(rights_.keeps_files_open);
    KeptLook one = look(id, thread, takes_native());
    if (!has_python_ || !one.python.empty()) return one;
    if (!seen) seen = std::move(one);
  }
  return seen;
}

ThreadsNow ThreadWatch::look_at_all(const std::vector<uint32_t>& launchers) {
  const auto main = static_cast<uint32_t>(process_);
  glance();
  list_threads(monotonic_now());
  std::map<uint32_t, int> places{{main, 0}};
  for (const uint32_t id : launchers) places.emplace(id, 1);
  for (const auto& [id, thread] : threads_) places.emplace(id, thread.python ? 2 : 3);
  for (const std::string& name : names_in_folder("/proc/self/task"))
    places.emplace(parse_number<uint32_t>(name).value_or(main), 3);
  std::vector<std::pair<int, uint32_t>> order;
  for (const auto& [id, place] : places) order.emplace_back(place, id);
  std::sort(order.begin(), order.end());

  ThreadsNow all;
  for (const auto& [place, id] : order) {
    if (!cpu_time_of_thread(id)) continue;
    Watched& thread = watched(id);
    std::string name = thread.files.name();
    if (place == 3 && is_our_name(name)) continue;
    if (all.threads.size() == most_threads_now) {
      ++all.left_out;
      continue;
    }
    KeptLook seen = look(id, thread, place < 2 && takes_native());
    all.threads.push_back({id, std::move(name), id == main, has_thread(launchers, id), seen.sample.state,
                           seen.sample.marks, std::move(seen.object), std::move(seen.python),
                           std::move(seen.native)});
  }
  return all;
}

}  // namespace gpu_profile
