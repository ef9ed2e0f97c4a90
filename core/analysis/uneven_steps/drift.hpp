// A step time that grows as the program runs, little by little or at once.
#pragma once

#include "core/analysis/host/lines/lines.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// Adds a finding or, if the time goes to waiting for a straggler among `findings`, a sentence to that.
void find_drift(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                const LineBook& book, Findings& findings);

}  // namespace gpu_profile
