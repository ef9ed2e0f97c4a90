// The counter tracks of a rank in a Perfetto trace.
#pragma once

#include "core/export/packets.hpp"
#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

// For each GPU: the shares of its time that it computes and waits, and the bytes that it is moving.
void add_counters(const Selection& selection, Packets& packets);

}  // namespace gpu_profile::exporting
