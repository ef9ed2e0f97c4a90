// How each rank's GPU time divides, and the finding for GPUs that a job holds and does not use.
//
// It fills in the times of RankSummary, and shares each piece's Partition with later passes.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass gpu_time_pass;

}  // namespace gpu_profile
