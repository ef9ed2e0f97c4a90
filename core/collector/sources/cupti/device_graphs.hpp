// Graphs that CUPTI may pass over without a word: those that a kernel launches, unless it is set up for them,
// and those that are older than the tracing, if they have a loop or the release is old.
#pragma once

namespace gpu_profile {

// As a source attaches.
void look_out_for_device_graphs();

// Whether the program has prepared any graph for being launched.
bool has_graphs();

// Whether it has prepared one since it put a loop into a graph.
bool has_looping_graphs();

// Whether the program has prepared a graph for being launched by the GPU.
bool has_device_graphs();

}  // namespace gpu_profile
