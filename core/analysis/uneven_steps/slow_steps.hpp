// The few steps that take much longer than the rest: how often they come, and what they lose.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// Adds a finding or, if a straggler among `findings` is why they are slow, adds their period to that.
void find_slow_steps(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                     Findings& findings);

}  // namespace gpu_profile
