// How long the steps took, which of them warm up, and which stall.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

StepStatistics step_statistics(const Steps& steps);

// Of a server's iterations that begin in `running`.
std::vector<IterationKind> iteration_kinds(const Steps& iterations, Interval running);

}  // namespace gpu_profile
