// The sentences about a host that leaves its GPU waiting. Each gives only advice that its evidence supports.
#pragma once

#include "core/analysis/host/delays.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// Completes "The GPU ...", without the cost.
std::string what_the_gpu_does(const HostDelay& delay);

// What shows it, and what to do. `steps` are those that the delay was measured in, or 0.
std::string evidence_and_advice(const HostDelay& delay, const RankSummary& rank, size_t steps);

// What to do about time that the host spends in that range with the GPU idle.
std::string advice_on_idle_gaps(const RangePath& range, const RankSummary& rank);

}  // namespace gpu_profile
