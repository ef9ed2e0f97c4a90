// Catches the driver's calls that capture and launch CUDA graphs, for graph_captures.hpp. CUPTI would tell of
// them only while it traces, and servers capture long before that.
#pragma once

#include <cstdint>

namespace gpu_profile {

// As the source attaches.
void hook_cuda_graphs();

// One more than the ordinal of the calling thread's current GPU; 0 if it has none, or before the above.
uint32_t current_gpu();

}  // namespace gpu_profile
