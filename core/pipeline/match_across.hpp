// Matches the collectives of all ranks, with none of the members holding them all.
#pragma once

#include "core/analysis/collectives/collectives.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

// Each arrival goes to the member that its key chooses, which sends the match back. That happens
// in `rounds`, which all members agree on. A RankArrival::process is a place in `own`.
void match_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds, Time clock_error);
// The same for the messages of MPI. It takes no rounds if no member has any.
void match_messages_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds,
                           Time clock_error);

}  // namespace gpu_profile
