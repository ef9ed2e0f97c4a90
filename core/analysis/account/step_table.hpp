// How each step's time divides.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// A row for each cell in which one of the ranks has work, with the mean over those.
Table step_table(const Program& program, const RankGroup& ranks);

}  // namespace gpu_profile
