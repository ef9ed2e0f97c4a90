// Names the ranks that make the others wait, the time that this costs, and the cause.
#pragma once

#include "core/analysis/stragglers/lag.hpp"

namespace gpu_profile {

// `ranks` ran through the grid's steady steps together. Empty if none of them holds the others up.
// Two ranks' times may be off by `clock_error`.
std::vector<Finding> find_stragglers(const RankGroup& ranks, const StepGrid& grid, Time clock_error);

}  // namespace gpu_profile
