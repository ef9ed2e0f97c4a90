// The few steps that take much longer than the rest: how often they come, and what they lose.
#pragma once

#include "core/analysis/host/lines/lines.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// Whether that many stalls lose enough of the whole time for a finding.
bool are_costly_stalls(size_t count, Time lost, Time whole);

// Adds a finding for each series of them. A straggler among `findings` that causes one gets its period
// instead.
void find_slow_steps(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                     const LineBook& book, Findings& findings);

}  // namespace gpu_profile
