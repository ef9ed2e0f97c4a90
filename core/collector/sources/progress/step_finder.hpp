// Finds a process's steps while it runs, by the best sign that it has, and in bounded memory.
#pragma once

#include "core/collector/sources/progress/range_steps.hpp"
#include "core/collector/sources/progress/rhythm.hpp"
#include "core/collector/sources/progress/step_events.hpp"
#include "core/collector/sources/progress/update_steps.hpp"

namespace gpu_profile {

class StepFinder {
 public:
  // Without `has_steps` it only follows the collectives.
  StepFinder(uint32_t main_thread, bool has_steps) : main_thread_(main_thread), has_steps_(has_steps) {}

  // The first launch, which begins the first step unless that is a range.
  void set_origin(const StepMark& origin) { origin_ = origin; }
  // In the order of their ends.
  void add(const StepEvent& event);
  // After each lot of events. `trains` says that PyTorch has run a backward pass, so that an optimizer is
  // likely to follow.
  void conclude(Time now, bool trains, bool is_last);

  // Null while there is no sign.
  [[nodiscard]] const StepTrack* track() const { return chosen_; }
  // The same, except that a range which the program calls a step comes before the optimizer, as in a report.
  [[nodiscard]] const StepTrack* track_of_reports() const;
  // While there is no sign: the most steps that any would give.
  [[nodiscard]] uint64_t most_repeats() const;
  [[nodiscard]] StepInterest interest() const;

  // Sets what Vitals has of steps and collectives, and returns the steps since the last time.
  std::vector<PulsedStep> report(Vitals& vitals, double ns_per_tick);

 private:
  void enter(const StepEvent& event);
  [[nodiscard]] bool is_long_silent(const StepTrack& track) const;
  [[nodiscard]] bool may_stop(const StepTrack* track) const;
  [[nodiscard]] bool has_stopped(const StepTrack& track) const;
  [[nodiscard]] PulsedStep step_until(uint64_t number, double ns_per_tick) const;

  const uint32_t main_thread_;
  const bool has_steps_;
  StepMark origin_{never};
  Time now_{0};
  std::optional<StepTrack> given_;
  UpdateSteps updates_;
  RangeSteps ranges_;
  Rhythm collectives_{StepSign::collectives}, graphs_{StepSign::graphs};
  std::map<uint64_t, Entered> entered_;
  uint64_t launches_at_replay_ = UINT64_MAX;

  const StepTrack* chosen_ = nullptr;
  uint64_t reported_serial_ = 0, reported_steps_ = 0;
  uint32_t numbering_ = 0;
  StepMark reported_end_;
};

}  // namespace gpu_profile
