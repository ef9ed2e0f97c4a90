// Spreads work evenly where the heavy rank changes within a step. Both return whether they changed anything.
//
// They go by passes: what a rank computes from one collective to the next.
#pragma once

#include <functional>

#include "core/analysis/replay/scenario.hpp"

namespace gpu_profile::replay {

// The passes before one meeting take their mean. Only the transfers that are `meant` count.
bool even_out_meetings(const ScenarioRanks& ranks, const std::function<bool(const Label&)>& is_meant);

// In each step that is `meant`, passes in the same ranges and with about as many kernels take their mean.
bool even_out_passes(const ScenarioRanks& ranks, const std::function<bool(size_t step)>& is_meant);

}  // namespace gpu_profile::replay
