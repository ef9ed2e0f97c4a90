// Joins NCCL's calls to the kernels that carry them.
#pragma once

#include "core/model/inventory.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

// Fills in `nccl_launches`, and reorders `nccl_calls`, which come by time, to suit. Calls that never have a
// kernel are dropped. To be done while the timeline still has the work from outside the window.
void join_nccl_calls(Timeline& timeline, const ProcessInfo& process = {});

}  // namespace gpu_profile
