// Joins NCCL's calls to the kernels that carry them.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

// Fills in `nccl_launches`, and reorders `nccl_calls`, which come by time, to suit. To be done while
// the timeline still has the work from outside the window. A kernel carries the calls that its thread
// has made since the last one, which are several for a group.
void join_nccl_calls(Timeline& timeline);

}  // namespace gpu_profile
