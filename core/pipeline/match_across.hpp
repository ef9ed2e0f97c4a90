// Matches the collectives of all ranks, with none of the members holding them all.
#pragma once

#include "core/analysis/collectives/collectives.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

// Each arrival goes to the member that its key chooses, which sends the match back. That happens
// in `rounds`, which all members agree on. An RankArrival::process is a place in `own`.
void match_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds, Time clock_error);
// The same for the messages of MPI. It takes no rounds if no member has any.
void match_messages_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds,
                           Time clock_error);

// So that a member with that many arrivals sends a bounded number in each.
inline size_t rounds_for(size_t arrivals) {
  constexpr size_t most_arrivals_in_round = 1'000'000;  // about 40 MB
  return arrivals / most_arrivals_in_round + 1;
}

}  // namespace gpu_profile
