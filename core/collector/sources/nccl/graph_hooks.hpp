// Catches the driver's calls that capture and launch CUDA graphs, for graph_captures.hpp. CUPTI would tell of
// them only while it traces, and servers capture long before that.
#pragma once

#include <cstdint>

namespace gpu_profile {

enum class NcclMoment : uint8_t { communicator_is_made, data_is_moved };

// Acts once for each moment. At the first the program's CUDA runtime has usually looked up the driver's
// functions. At the second it has for certain, but may be capturing already.
void hook_cuda_graphs(NcclMoment moment);

// One more than the ordinal of the calling thread's current GPU; 0 if it has none, or before the above.
uint32_t current_gpu();

}  // namespace gpu_profile
