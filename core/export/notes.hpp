// What a viewer of timelines shows beside the slices and the GPU's work.
#pragma once

#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

// Tells the sink each thread's sampled stacks as nested frames, its states, and the single events of memory.
void tell_notes(const Selection& selection, Sink& sink);

// Tells it each GPU's clock, and whether that was throttled, as counters.
void tell_clocks(const Selection& selection, Sink& sink);

}  // namespace gpu_profile::exporting
