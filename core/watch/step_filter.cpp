#include "core/watch/step_filter.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// CUDA queues about a thousand launches for a stream. After this many the GPU has come to set the host's
// pace.
constexpr uint64_t launches_to_fill_queue = 4096;
// A graph takes many places in that queue, and microseconds to launch.
constexpr Time time_to_fill_queue_with_graphs = 2s;
// Steps that only have a mean count for no more than one of the judge's blocks.
constexpr uint32_t most_copies_of_mean = 8;
// The first steps warm caches up, and so do those after tracing has gone on or off.
constexpr uint64_t settling_steps = 3;
constexpr size_t steps_in_latest_pace = 24;
// A step that is told by a range or a rhythm may be one of an evaluation, which has no backward pass.
constexpr double least_launches_of_usual = 0.7;
// If such steps go on for this long, they are the job's work now.
constexpr Time longest_other_work = 30min;
// The cost of tracing is told from this many steps, and cannot be more than these factors. What is beyond
// them counts as a slowdown.
constexpr size_t steps_to_learn_cost = 48;
constexpr double most_cost_of_tracing = 3, most_left_by_tracing = 1.35;
// What CUPTI leaves behind is a cost of each call of CUDA. That is 0.4 us for an empty kernel, and a
// framework makes several calls for one. The cost for a graph depends on its size.
constexpr Time most_left_of_launch = 10us;
// Steps that seem faster by less than this are taken to be the same.
constexpr double equal_pace = 0.97;

}  // namespace

void StepFilter::add(const PulsedStep& step, const Vitals& vitals) {
  const std::optional<uint32_t> sm_clock_mhz =
      vitals.gpus.empty() ? std::nullopt : vitals.gpus[0].sm_clock_mhz;
  const bool is_paced = !vitals.sees_launches || ahead_.launches >= launches_to_fill_queue ||
                        (vitals.graphs_queued > 1 && ahead_.length >= time_to_fill_queue_with_graphs);
  are_launches_plain_ = vitals.sees_launches && vitals.graphs_queued == 0 && vitals.most_graphs_awaited == 0;
  ahead_.count += step.count;
  ahead_.length += step.length;
  ahead_.waited += step.waited;
  ahead_.launches += step.launches;
  ahead_.is_traced |= step.is_traced;
  const PulsedStep timed = is_paced ? step : ahead_;
  const bool has_waited = step.waited > Time(0);
  // The wait that empties a full queue makes its step longer by all that was queued.
  if (is_paced || has_waited) {
    const Pace mean{timed.length / timed.count, timed.waited / timed.count,
                    static_cast<double>(timed.launches) / timed.count, sm_clock_mhz};
    for (uint32_t back = std::min(timed.count, most_copies_of_mean); back-- > 0;)
      add_paced({step.number + step.count - 1 - back, step.end - back * mean.length, mean}, timed.is_traced);
  }
  if (!has_waited) return;
  most_steps_ahead_ = std::max<uint64_t>(most_steps_ahead_, ahead_.count);
  // The first step may have waited for the whole start-up.
  if (step.number > 1) longest_wait_ = std::max(longest_wait_, step.waited / step.count);
  ahead_ = {.count = 0};
}

void StepFilter::add_paced(TimedStep step, bool is_traced) {
  latest_.push_back(step.pace);
  if (latest_.size() > steps_in_latest_pace) latest_.pop_front();
  const Mode mode = is_traced ? traced : mode_ == untraced ? untraced : after_tracing;
  if (std::exchange(mode_, mode) != mode) steps_in_mode_ = 0;
  if (++steps_in_mode_ <= settling_steps || is_other_work(step)) return;
  if (!costs_[mode]) learn_cost(mode, step.pace);
  if (const std::optional<double> cost = costs_[mode]) {
    step.pace.length = scaled(step.pace.length, 1 / *cost);
    judge_.add(step);
  }
}

bool StepFilter::is_other_work(const TimedStep& step) {
  const std::optional<Pace> usual = judge_.usual();
  if (sign_ >= StepSign::optimizer || !usual ||
      step.pace.launches >= usual->launches * least_launches_of_usual) {
    other_work_since_.reset();
    return false;
  }
  if (!other_work_since_) other_work_since_ = step.end;
  if (step.end - *other_work_since_ > longest_other_work) judge_ = {};
  return true;
}

void StepFilter::learn_cost(Mode mode, const Pace& pace) {
  const std::vector<Time> levels = judge_.levels();
  if (levels.empty()) {
    judge_ = {};
    costs_ = {};
    costs_[mode] = 1;
    return;
  }
  learning_[mode].push_back(pace);
  if (learning_[mode].size() < steps_to_learn_cost) return;
  const Pace learned = pace_without_stalls(std::exchange(learning_[mode], {}));
  const Time now = learned.length;
  // A slowdown may have ended meanwhile, so the steps are compared with the slowest level that is not slower.
  Time before = std::ranges::min(levels);
  for (const Time level : levels) {
    if (scaled(level, equal_pace) <= now) before = level;
  }
  const bool began_traced = !costs_[untraced] && mode == after_tracing;
  costs_[mode] = began_traced
                     ? std::clamp(ratio(now, levels.back()), 1 / most_cost_of_tracing, 1.0)
                     : std::clamp(ratio(now, before), 1.0, most_cost(mode, before, learned.launches));
}

double StepFilter::most_cost(Mode mode, Time before, double launches) const {
  if (mode == traced) return most_cost_of_tracing;
  if (!are_launches_plain_) return most_left_by_tracing;
  return std::min(1 + ratio(scaled(most_left_of_launch, launches), before), most_left_by_tracing);
}

std::optional<Pace> StepFilter::latest() const {
  return latest_.empty() ? std::nullopt
                         : std::optional(pace_without_stalls({latest_.begin(), latest_.end()}));
}

std::optional<double> StepFilter::left_by_tracing() const {
  return costs_[untraced] ? costs_[after_tracing] : std::nullopt;
}

std::optional<Time> StepFilter::backlog() const {
  if (ahead_.count <= std::max<uint64_t>(most_steps_ahead_, 1)) return 2 * longest_wait_;
  const std::optional<Pace> pace = latest();
  if (!pace || pace->launches == 0 || ahead_.launches < 2 * launches_to_fill_queue) return std::nullopt;
  return scaled(pace->length, launches_to_fill_queue / pace->launches);
}

}  // namespace gpu_profile
