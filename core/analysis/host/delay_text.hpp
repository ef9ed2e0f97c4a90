// The sentences about a host that leaves its GPU waiting. Each gives only advice that its evidence supports.
#pragma once

#include "core/analysis/host/delays.hpp"
#include "core/analysis/host/lines/explanation.hpp"

namespace gpu_profile {

// Completes "The GPU ...", without the cost.
std::string what_the_gpu_does(const HostDelay& delay);

// What shows it, and what to do. `steps` are those that the delay was measured in, or 0.
Explanation evidence_and_advice(const HostDelay& delay, const RankSummary& rank, size_t steps,
                                const LineBook& book);

// What the host does in some time that it spends in that range with the GPU idle, and what to do about it.
Explanation explain_gaps(const Lines& lines, const RangePath& range, const RankSummary& rank,
                         const LineBook& book);

}  // namespace gpu_profile
