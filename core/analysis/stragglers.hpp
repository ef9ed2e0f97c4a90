// Names the ranks that make the others wait, the time that this costs, and the cause.
#pragma once

#include "core/analysis/excess.hpp"

namespace gpu_profile {

// `ranks` ran through the grid's steady steps together. Empty if none of them holds the others up.
std::vector<Finding> find_stragglers(const RankGroup& ranks, const StepGrid& grid);

}  // namespace gpu_profile
