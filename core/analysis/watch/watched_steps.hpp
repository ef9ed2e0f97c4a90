// The figures of a run's steps, from the watch's history.
#pragma once

#include "core/model/step_grid.hpp"
#include "core/model/watch.hpp"

namespace gpu_profile {

struct WatchedSteps {
  uint64_t warm_up = 0;  // the figures below are without these first steps
  Time warm_up_time{0};
  uint64_t steady = 0;
  Time start{0};
  Time total{0}, mean{0};  // with the stalls, and without other GPU work such as evaluation
  Time min{0}, max{0};
  Time median{0};                           // an estimate, once several steps share a stretch
  std::optional<Time> p10{}, p90{}, p99{};  // only until then
  std::optional<Time> at_first{};           // the median of the first steps, if there are enough
};

// Nothing if no step has ended.
std::optional<WatchedSteps> watched_steps(const RunWatch& watch);

// Its mean step, without the longest if that is a stall.
Time typical_step(const StepStretch& stretch);

// What the steps are told by, in the terms of a window's steps. It has no figures.
StepStatistics step_evidence(const RunWatch& watch);

}  // namespace gpu_profile
