// Raises the triggers step:N, on the recording thread. That is a moment after the step has ended, so each is
// raised for an instant in the past, which the look-back still has.
#pragma once

#include "core/collector/program_triggers.hpp"
#include "core/collector/sources/progress/step_finder.hpp"

namespace gpu_profile {

class StepTriggers {
 public:
  StepTriggers(const Settings& settings, ProgramTriggers& triggers)
      : start_(settings.start), stop_(settings.stop), triggers_(triggers) {}

  // After the finder has concluded. `origin` is just before the first launch, if there has been one.
  void follow(const StepFinder& finder, const std::optional<StepMark>& origin, Time now, bool is_last);

 private:
  // Each returns whether it has raised its trigger.
  bool follow_start(const StepTrack& track, bool is_sure, const std::optional<StepMark>& origin);
  bool follow_stop(const StepTrack& track);

  const Trigger start_, stop_;
  ProgramTriggers& triggers_;
  uint64_t serial_ = 0;  // of the track
  Time chosen_at_{0};

  uint32_t started_ = 0;  // the latest window that this process has reached
  bool awaits_close_ = false;
  uint64_t steps_before_wait_ = 0;
  uint32_t counted_ = 0;  // the window for which the next is known
  uint64_t steps_before_window_ = 0;
};

}  // namespace gpu_profile
