// Catches the driver's calls that launch work or wait for it, and counts them in the threads' tallies.
#pragma once

#include <optional>
#include <vector>

#include "core/recording/ticks.hpp"

namespace gpu_profile {

// As a source attaches. Returns false if launches cannot be caught.
bool hook_launches_and_waits();

// Nothing before the first launch.
std::optional<Ticks> first_launch();

// The ordinals of the GPUs on which a launch has been seen while CUPTI was off.
std::vector<uint32_t> launched_ordinals();

struct QueuedGraphs {
  uint64_t now = 0;  // launched since a wait last returned
  uint64_t most_awaited = 0;
};
QueuedGraphs queued_graphs();

}  // namespace gpu_profile
