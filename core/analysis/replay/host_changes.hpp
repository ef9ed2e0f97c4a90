// What remedies change on one rank's host. Each returns whether it changed anything.
#pragma once

#include "core/analysis/replay/scenario.hpp"

namespace gpu_profile::replay {

// Takes that much, by step, from the time in which the GPU waits for the host: first from that in `range`,
// and first from the longest stretches.
bool shorten_idle(Scenario::OfRank& rank, std::vector<Time> amounts, const std::optional<RangePath>& range);

bool drop_host_time(Scenario::OfRank& rank, const Stretch& stretch, const Remedy& remedy);
bool drop_launch_time(Scenario::OfRank& rank, double part);
bool drop_tracing(Scenario::OfRank& rank);
// Of that kind.
bool drop_waits(Scenario::OfRank& rank, Op op);
bool pin_memory(Scenario::OfRank& rank);

}  // namespace gpu_profile::replay
