#include "core/collector/sources/progress/step_triggers.hpp"

#include <utility>

#include "core/session/window_plan.hpp"

namespace gpu_profile {
namespace {

// A better sign, or a second optimizer, shows within so many steps. Slower steps are not waited for longer
// than this, since the look-back is short.
constexpr uint64_t steps_until_sure = 8;
constexpr Time time_until_sure = 2s;
// The first step may outlast the look-back. It is then taken to begin with the first launch.
constexpr Time longest_wait_for_first_step = 6s;
// The start is near with this many steps to go, or if the pace of the latest leaves less than this.
constexpr uint64_t few_steps = 3, steps_for_pace = 8;
constexpr Time near_step_time = 2 * lead_in;

bool comes_soon(const StepTrack& track, uint64_t step) {
  if (track.steps() + few_steps >= step) return true;
  // The shortest, since the first steps are slow, and so is one with a checkpoint.
  Time pace = never;
  for (uint64_t one = track.steps(); one > 1 && one + steps_for_pace > track.steps(); --one)
    pace = std::min(pace, track.end_of(one).at - track.end_of(one - 1).at);
  return pace < near_step_time / static_cast<int64_t>(std::min<uint64_t>(step - track.steps(), INT64_MAX));
}

}  // namespace

void StepTriggers::follow(const StepFinder& finder, const std::optional<StepMark>& origin, Time now,
                          bool is_last) {
  const bool starts = start_.kind == Trigger::Kind::step;
  const bool awaits_first = starts && start_.occurrence == 1 && started_ == 0 && origin;
  if (awaits_first &&
      (now - origin->at > longest_wait_for_first_step || (is_last && finder.track() == nullptr))) {
    std::tie(started_, counted_, awaits_close_) = std::tuple(1U, 1U, true);
    triggers_.start(origin->ticks);
  }
  const StepTrack* const track = finder.track_of_reports();
  if (track == nullptr) {
    const uint64_t repeats = finder.most_repeats();
    if (starts && started_ == 0 && repeats > 0) triggers_.expect_start(2 * repeats >= start_.occurrence);
    return;
  }
  if (std::exchange(serial_, track->serial()) != track->serial()) {
    chosen_at_ = now;
    counted_ = 0;
  }
  const bool is_sure = is_last || track->sign == StepSign::given || track->steps() >= steps_until_sure ||
                       now - chosen_at_ >= time_until_sure;
  for (bool has_raised = true; has_raised;) {
    has_raised = starts && follow_start(*track, is_sure, origin);
    has_raised |= stop_.kind == Trigger::Kind::step && is_sure && follow_stop(*track);
  }
}

// A further window opens N steps after the one before has closed.
bool StepTriggers::follow_start(const StepTrack& track, bool is_sure, const std::optional<StepMark>& origin) {
  if (triggers_.own_window() != 0) return false;
  if (std::exchange(awaits_close_, false)) steps_before_wait_ = track.steps();
  const uint64_t before = steps_before_wait_ + std::min(start_.occurrence - 1, UINT64_MAX / 2);
  triggers_.expect_start(comes_soon(track, before));
  if (!is_sure || track.steps() < before) return false;
  const bool has_start =
      before > 0 || track.sign == StepSign::range || track.sign == StepSign::given || !origin;
  triggers_.start(has_start ? track.end_of(before).ticks : origin->ticks);
  if (triggers_.own_window() == 0) return false;
  started_ = counted_ = triggers_.own_window();
  steps_before_window_ = before;
  awaits_close_ = true;
  return true;
}

// Only the steps that begin in the window count.
bool StepTriggers::follow_stop(const StepTrack& track) {
  const auto window = triggers_.open_window();
  if (!window) return false;
  if (counted_ != window->index) {
    if (window->index == started_) {
      steps_before_window_ = steps_before_wait_ + start_.occurrence - 1;
    } else {
      if (track.last().at < window->start) return false;
      steps_before_window_ = track.end_of(0).at >= window->start ? 0 : track.oldest_kept();
      while (track.end_of(steps_before_window_).at < window->start) ++steps_before_window_;
    }
    counted_ = window->index;
  }
  if (track.steps() < steps_before_window_ || track.steps() - steps_before_window_ < stop_.occurrence)
    return false;
  const uint64_t last = steps_before_window_ + stop_.occurrence;
  triggers_.stop(track.end_of(last).ticks);
  if (std::exchange(awaits_close_, false)) steps_before_wait_ = last;
  return !triggers_.open_window();
}

}  // namespace gpu_profile
