// Judges the stalls that the watch has seen.
#pragma once

#include "core/analysis/watch/whole_run.hpp"

namespace gpu_profile {

// `rank` is any of the job's, for the advice.
JudgedStalls judge_stalls(const WatchedStalls& stalls, const RunWatch& watch, const WatchedSteps& steps,
                          const RankSummary& rank);

}  // namespace gpu_profile
