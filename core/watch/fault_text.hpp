// The alerts about stragglers, memory and hardware. Each is about processes that have that fault.
#pragma once

#include "core/watch/lateness.hpp"

namespace gpu_profile {

Alert straggler_alert(const WatchedIds& ids, const Members& members, const LateEntries& lateness);
Alert memory_alert(const WatchedIds& ids, const Members& members);
Alert hardware_alert(const WatchedIds& ids, const Members& members, KindOfGpuFault kind);

}  // namespace gpu_profile
