// Graphs that a kernel launches. CUPTI passes over them without a word unless it is set up for them.
#pragma once

namespace gpu_profile {

// As a source attaches.
void look_out_for_device_graphs();

// Whether the program has prepared a graph for being launched by the GPU.
bool has_device_graphs();

}  // namespace gpu_profile
