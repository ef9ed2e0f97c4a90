#include "core/collector/sources/stacks/child_watch.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Children are looked for this often, or so that the search takes this part of the time.
constexpr Time child_listing_period = 250ms;
constexpr int child_listing_pause_factor = 500;
// This is more workers than a rank has cores.
constexpr size_t most_children = 128;
// With more than 75 children, each has its rows less often.
constexpr Time child_row_period = 250ms;
constexpr size_t most_children_in_tick = 3;
// The waits for a CPU are summed over this many of a child's threads.
constexpr size_t most_threads_of_child = 16;
// A child's maps take milliseconds to read, and it may never run our Python. So the pauses between tries
// grow.
constexpr Time first_search_pause = 250ms;
// No child has more CPUs.
constexpr uint32_t most_tenths_of_child = 10'000;

Time time_queued_beside_main(int process) {
  Time sum{0};
  size_t count = 0;
  for (const std::string& name : names_in_folder("/proc/" + std::to_string(process) + "/task")) {
    const auto thread = parse_number<uint32_t>(name);
    if (thread && std::cmp_not_equal(*thread, process) && ++count < most_threads_of_child)
      sum += ThreadFiles(process, *thread).time_queued().value_or(Time(0));
  }
  return sum;
}

// A worker with nothing to do waits on a queue, which is a lock or a pipe.
bool is_busy(const KeptLook& look) {
  using enum recording::ThreadState;
  const recording::ThreadState state = look.sample.state;
  return look.sample.ran > 0 || state == running || state == sleep || state == gil ||
         (state == io && !look.object.empty() && look.object != "pipe");
}

// Calls `visit` with the entries in a circle, from the one after `last`, for as long as it returns true.
void visit_in_turn(auto& entries, int& last, const auto& visit) {
  auto next = entries.upper_bound(last);
  for (size_t left = entries.size(); left > 0; --left) {
    if (next == entries.end()) next = entries.begin();
    auto& [key, entry] = *next++;
    last = key;
    if (!visit(key, entry)) return;
  }
}

}  // namespace

void ChildWatch::find_children(Time now) {
  const Time began = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const std::vector<int> found = descendants_.find();
  std::erase_if(children_, [&](const auto& entry) {
    return std::find(found.begin(), found.end(), entry.first) == found.end();
  });
  for (const int process : found) {
    if (children_.size() < most_children) children_.try_emplace(process, process);
  }
  next_listing_ =
      now + std::clamp<Time>(child_listing_pause_factor * (read_clock(CLOCK_THREAD_CPUTIME_ID) - began),
                             child_listing_period, 4 * child_listing_period);
}

// A forked child has Python where we do, and one that has called exec has it elsewhere.
void ChildWatch::find_main_thread(int process, WatchedChild& child, Time now) {
  child.search_pause = std::max(2 * child.search_pause, first_search_pause);
  child.next_search = now + child.search_pause;
  const auto finds_in = [&](const std::optional<cpython::Runtime>& runtime) {
    if (!runtime || !child.python.emplace(child.memory, *runtime).glance()) return false;
    for (const cpython::PythonThread& thread : child.python->threads()) {
      if (std::cmp_equal(thread.id, process)) child.main_thread = thread;
    }
    return child.main_thread.has_value();
  };
  if (finds_in(own_python_)) return;
  const std::string maps = read_small_file("/proc/" + std::to_string(process) + "/maps");
  if (maps.empty() ||
      !finds_in(cpython::moved_runtime(*own_python_, read_small_file("/proc/self/maps"), maps)))
    child.python.reset();
}

KeptLook ChildWatch::look(int process, WatchedChild& child, Time now, bool with_stack) {
  const auto id = static_cast<uint32_t>(process);
  if (with_stack && own_python_ && !child.main_thread && now >= child.next_search)
    find_main_thread(process, child, now);
  SeenState seen = child.files.state(child.memory, false);
  KeptLook look{.sample = {.thread = id, .child = id, .state = seen.state}, .object = std::move(seen.object)};
  if (child.main_thread && (with_stack || seen.futex != 0)) {
    const std::optional<cpython::Glance>& glance = child.python->glance();
    if (glance && glance->is_in_gil(seen.futex)) look.sample.state = recording::ThreadState::gil;
    if (with_stack) {
      const cpython::PythonStack stack = child.python->stack_of(*child.main_thread, seen.blocked.has_value());
      look.python = kept_frames(stack.frames);
      look.sample.marks = stack.marks;
    }
    if (!glance) child.main_thread.reset();
  }
  child.shares.take(now, cpu_time_of_process(process).value_or(Time(0)),
                    child.files.time_queued().value_or(Time(0)) + child.queued_beside_main,
                    most_tenths_of_child, look.sample);
  child.sampled = now;
  return look;
}

void ChildWatch::sample(const SamplingTick& tick, bool is_waited_for, std::vector<KeptLook>& looks) {
  if (tick.now >= next_listing_) find_children(tick.now);
  const size_t most = most_children_in_tick * tick.allowance;
  const Time period =
      std::max(child_row_period, tick.period * static_cast<int64_t>((children_.size() + most - 1) / most));
  const auto add = [&](int process, WatchedChild& child, bool with_stack) {
    KeptLook seen = look(process, child, tick.now, with_stack);
    seen.duration = period;
    child.is_busy = is_busy(seen);
    looks.push_back(std::move(seen));
  };
  size_t done = 0;
  visit_in_turn(children_, last_due_, [&](int process, WatchedChild& child) {
    if (tick.now < child.due) return true;
    child.due = tick.now + period - tick.period / 2;
    child.is_busy = false;
    if (!has_left(process)) {
      child.queued_beside_main = time_queued_beside_main(process);
      add(process, child, is_waited_for);
    }
    return ++done < most;
  });
  if (!is_waited_for) return;
  visit_in_turn(children_, last_busy_, [&](int process, WatchedChild& child) {
    if (!child.is_busy || !own_python_ || (!child.main_thread && tick.now < child.next_search)) return true;
    if (child.sampled != tick.now) add(process, child, true);
    return false;
  });
}

}  // namespace gpu_profile
