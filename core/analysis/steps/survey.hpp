// What the ranks of one program have found in their first look at their events, and what follows for all.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

struct StepSurvey {
  // The program's steps are those of the lowest rank among those that know them best.
  std::optional<Steps> steps;
  Rank steps_of{INT32_MAX};
  bool lacks_last_steps = true;           // that rank does
  std::optional<IntervalSet> other_work;  // which every rank that has steps does between them
  Time all_timed_until = never;           // where the GPU work ends in the first recording that is cut short
  Interval shared{-never, never};         // from the last rank's first work to the first one's last
  Interval worked{never, -never};         // from the first work of any to the last
  Interval alive{never, -never};          // of the processes, inside the window
  size_t ranks = 0;
  uint64_t work = 0;                        // their kernels and copies
  bool sees_start = true, sees_end = true;  // of every process

  void add(const StepSurvey& other);
  void serialize(auto& archive) {
    archive(steps, steps_of, lacks_last_steps, other_work, all_timed_until, shared, worked, alive, ranks,
            work, sees_start, sees_end);
  }
};

StepSurvey survey_of_rank(Rank rank, const ProcessInfo& process, const Timeline& timeline,
                          std::optional<Steps> steps);

// The place of the one that has GPU work over the longest time.
size_t longest_of(const std::vector<StepSurvey>& surveys);

// All but their findings. `surveys` are by start, and `glob` is the user's choice of a step.
std::vector<Program> programs_of(std::vector<StepSurvey> surveys, Interval window,
                                 const std::optional<std::string>& glob);

}  // namespace gpu_profile
