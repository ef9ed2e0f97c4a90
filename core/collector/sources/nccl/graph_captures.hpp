// Keeps the calls of NCCL that were captured into each CUDA graph. They count as made each time the graph is
// launched, and not when they are captured. All of this runs on the program's threads, window open or not.
#pragma once

#include <string_view>

#include "core/collector/sources/nccl/call_counts.hpp"

namespace gpu_profile {

// The driver's handle of a stream, a graph, or an instance of a graph.
using CudaHandle = uintptr_t;

void capture_begins(CudaHandle stream, uint32_t gpu);
// `graph` is 0 if the capture failed.
void capture_ends(CudaHandle stream, CudaHandle graph);
// Also for an instance that is updated from another graph.
void graph_is_instantiated(CudaHandle instance, CudaHandle graph);
void graph_is_destroyed(CudaHandle graph);
void instance_is_destroyed(CudaHandle instance);
// Numbers its calls, and records them.
void instance_is_launched(CudaHandle instance);

// Takes the name of each of NCCL's ranges that is not a call with data, to follow its groups.
void capture_nccl_range(std::string_view name);
// Returns false unless the call goes into a graph. If that cannot be told, `counts` are lost.
bool capture_nccl_call(std::string_view name, const NcclArguments& call, const CallCounts& counts);

}  // namespace gpu_profile
