// Finds the groups of the kernels that no numbered call identifies, from samples of all ranks.
#pragma once

#include "core/analysis/collectives/collectives.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

// Turns the series of `own` into arrivals, for match_across. `clock_error` is nothing without measured
// clocks.
void match_series(Exchange& exchange, const std::vector<SeriesOwner>& own, std::optional<Time> clock_error);

}  // namespace gpu_profile
