#include "core/collector/sources/stacks/sampling_thread.hpp"

#include <random>

#include "core/base/statistics.hpp"
#include "core/collector/own_threads.hpp"
#include "core/collector/pulse_maker.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"
#include "core/collector/sources/stacks/child_watch.hpp"
#include "core/collector/sources/stacks/thread_watch.hpp"
#include "core/recording/ticks.hpp"

namespace gpu_profile {
namespace {

// The rate is lowered so that the ticks take no more than this on average, for each usual period. At 100 Hz
// that is 3% of one core, which only programs with many busy threads or children come near.
constexpr Time most_cpu_in_period = 300us;
// The average is over about this many ticks, so that a single slow one does not lower the rate.
constexpr int averaged_ticks = 64;
// An idle collector writes this often anyway.
constexpr Time longest_sampling_period = 5s;
// However rare the ticks, one does no more than this many usual ones.
constexpr int64_t most_tick_allowance = 32;
// While the recording thread is held up by a disk, about 10 MB of looks wait for it, and later ones are lost.
constexpr size_t most_waiting_frames = 50'000;
// A stall of a tenth of a second then has a sample or two.
constexpr Time pulsed_look_period = 50ms;
// Deep stacks lower that rate, so that the looks take at most one part in so many of the time.
constexpr int time_over_pulsed_looks = 300;

}  // namespace

SamplingThread::SamplingThread(Time period, bool wants_native)
    : period_(period), wants_native_(wants_native) {
  start_own_thread("gpu-profile-see", [this] {
    failure_.catch_from([this] { run(); });
    has_ended_ = true;
  });
}

void SamplingThread::steer(const Steering& steering) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(steering_, steering) != steering) bell_.ring();
}

void SamplingThread::end() {
  has_ended_ = true;
  bell_.ring();
}

std::vector<SampledTick> SamplingThread::take_ticks() {
  const std::lock_guard lock(mutex_);
  waiting_frames_ = 0;
  return std::exchange(ticks_, {});
}

std::vector<PulsedLook> SamplingThread::take_pulsed_looks() {
  const std::lock_guard lock(mutex_);
  return std::exchange(pulsed_looks_, {});
}

Fields SamplingThread::problems() {
  const std::lock_guard lock(mutex_);
  return problems_;
}

std::optional<ThreadsNow> SamplingThread::look_at_all(Time timeout) {
  const uint64_t request = ++asked_;
  bell_.ring();
  for (const Deadline deadline(timeout); answered_ < request && !has_ended_ && !deadline.passed();)
    answer_bell_.wait(deadline.left());
  if (answered_ < request) return std::nullopt;
  const std::lock_guard lock(mutex_);
  for (const auto& [kind, text] : problems_) answer_.problems.push_back(text);
  return std::exchange(answer_, {});
}

void SamplingThread::answer(ThreadWatch& threads, const Steering& steering) {
  const uint64_t request = asked_;
  ThreadsNow all = threads.look_at_all(steering.launchers);
  const std::lock_guard lock(mutex_);
  answer_ = std::move(all);
  answered_ = request;
  answer_bell_.ring();
}

void SamplingThread::hand_over(SampledTick tick) {
  const std::lock_guard lock(mutex_);
  if (waiting_frames_ > most_waiting_frames) return;
  for (const KeptLook& look : tick.looks) waiting_frames_ += 1 + look.python.size() + look.native.size();
  ticks_.push_back(std::move(tick));
}

void SamplingThread::hand_over_for_pulse(const KeptLook& look, Time now) {
  PulsedLook pulsed{{.at = now,
                     .state = look.sample.state,
                     .collects_garbage = (look.sample.marks & recording::sample_mark::collects) != 0,
                     .waits_for_gpu = waits_for_gpu(look.sample.thread)},
                    {look.python, look.native}};
  const std::lock_guard lock(mutex_);
  if (pulsed_looks_.size() == PulseMaker::most_looks) pulsed_looks_.erase(pulsed_looks_.begin());
  pulsed_looks_.push_back(std::move(pulsed));
}

void SamplingThread::note_unread_python() {
  const std::lock_guard lock(mutex_);
  problems_["stacks-unknown-python"] =
      "There are no Python stacks, since this Python " + python_.version + " " + python_.refusal +
      ". Use an ordinary build of CPython 3." + std::to_string(cpython::oldest_minor) + " to 3." +
      std::to_string(cpython::newest_minor) + ", or turn the samples off with --gpu-profile=no-stacks.";
}

SamplingRights SamplingThread::find_rights(bool has_own_descriptors) {
  const SamplingRights rights{may_read_memory(), has_own_descriptors,
                              has_own_descriptors && !has_call_filter()};
  if (rights.reads_memory) cpython::examine_python(python_, MemoryOfProcess(::getpid()));
  if (!python_.refusal.empty()) note_unread_python();
  ThreadFiles main_thread(::getpid(), static_cast<uint32_t>(::getpid()));
  const bool tells_calls = main_thread.tells_calls(), tells_waits = main_thread.time_queued().has_value();

  const std::lock_guard lock(mutex_);
  if (!rights.reads_memory && python_.runtime) {
    python_.runtime.reset();
    problems_["stacks-forbidden"] =
        "There are no Python stacks, since a sandbox forbids the process to read its own memory. Allow the "
        "system call process_vm_readv in the container's seccomp profile.";
  }
  if (!tells_calls || !tells_waits) {
    problems_["stacks-no-states"] =
        std::string("The samples do not say ") + (tells_calls ? "" : "what a blocked thread waits for") +
        (tells_calls || tells_waits ? "" : ", or ") +
        (tells_waits ? "" : "how long a thread waits for a CPU") +
        ", since /proc does not tell that here. Run the program outside its sandbox to see it.";
  }
  return rights;
}

void SamplingThread::run() {
  const bool has_own_descriptors = separate_descriptors({});
  const auto steering_now = [this] {
    const std::lock_guard lock(mutex_);
    return steering_;
  };
  // A launcher that never opens a GPU gets no further.
  while (!has_ended_ && !steering_now().is_on && steering_now().driver == 0 && asked_ == 0) bell_.wait(1h);
  if (has_ended_) return;
  const SamplingRights rights = find_rights(has_own_descriptors);
  ThreadWatch threads(python_.runtime, wants_native_, rights);
  ChildWatch children(python_.runtime);

  // With jitter, the ticks cannot keep in step with the program.
  std::minstd_rand dice(static_cast<uint32_t>(ticks_now()));
  std::uniform_real_distribution<double> jitter(0.5, 1.5);
  double next_pause = 0;
  Time last_tick = -never, usual_cost{0}, cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
  Time next_pulsed{0}, pulsed_cost{0};
  const auto pass_to_pulse = [&](const KeptLook& look, Time now) {
    hand_over_for_pulse(look, now);
    next_pulsed =
        now + scaled(std::max(pulsed_look_period, time_over_pulsed_looks * pulsed_cost), jitter(dice));
  };
  const auto time_taken = [&] {
    const Time before = std::exchange(cpu_time, read_clock(CLOCK_THREAD_CPUTIME_ID));
    return cpu_time - before;
  };
  while (!has_ended_) {
    if (threads.cannot_read_python() && python_.refusal.empty()) {
      python_.refusal = "does not keep its frames where that version should";
      note_unread_python();
    }
    const Steering steering = steering_now();
    if (asked_ != answered_) answer(threads, steering);
    const int64_t stretch =
        std::max({steering.idle_stretch, steering.size_stretch, usual_cost / most_cpu_in_period + 1});
    const Time now = monotonic_now(),
               period = std::min(period_ * stretch, std::max(period_, longest_sampling_period));
    const Time due = last_tick + Time(static_cast<int64_t>(next_pause * static_cast<double>(period.count())));
    // In a window the pulse has some of the usual looks, unless those have become rarer than its own.
    const bool shares_ticks = steering.is_on && period < pulsed_look_period;
    const Time pulsed_due = steering.driver == 0 ? never : next_pulsed + (shares_ticks ? 2 * period : 0s);
    if (now >= pulsed_due) {
      pass_to_pulse(threads.look_at_driver(steering.driver, now).value_or(KeptLook()), now);
      pulsed_cost += (time_taken() - pulsed_cost) / averaged_ticks;
      continue;
    }
    if (!steering.is_on || now < due) {
      bell_.wait(std::min<Time>({steering.is_on ? due - now : 1h, pulsed_due - now}));
      continue;
    }
    last_tick = now;
    next_pause = jitter(dice);

    const SamplingTick tick{now, period,
                            static_cast<size_t>(std::min(steering.idle_stretch, most_tick_allowance))};
    SampledTick sampled{ticks_now(), {}};
    const bool waits = threads.sample(tick, steering.launchers, sampled.looks);
    // The gaps between kernels are shorter than a tick, so its time is that of the look at the main thread.
    if (!sampled.looks.empty()) sampled.start = sampled.looks[0].sample.start;
    for (const KeptLook& look : sampled.looks) {
      const bool has_frames = !look.python.empty() || !look.native.empty();
      if (look.sample.thread == steering.driver && now >= next_pulsed && has_frames) pass_to_pulse(look, now);
    }
    children.sample(tick, waits, sampled.looks);
    hand_over(std::move(sampled));
    usual_cost += (time_taken() - usual_cost) / averaged_ticks;
  }
}

}  // namespace gpu_profile
