// The GPUs' memory as counters.
#pragma once

#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

// Tells the sink what is allocated, reserved and in use on each GPU during `span`, as far as that is known.
void tell_memory_counters(const MemoryEvents& events, Interval span, Sink& sink);

// Tells it each change of the allocator's totals, with the peak of each recorded stretch.
void tell_allocator_levels(const MemoryEvents& events, Interval span, Sink& sink);

}  // namespace gpu_profile::exporting
