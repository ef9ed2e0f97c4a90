// A rank's calls of MPI as collectives, and the arrivals and messages by which they are matched with others'.
#pragma once

#include "core/analysis/collectives/collectives.hpp"

namespace gpu_profile {

void add_mpi_calls(const Timeline& timeline, Index process, bool measured_clocks, Collectives& found);

// Splits the calls by the matches of `found.messages`, which it then drops.
void settle_messages(const std::vector<MessageMatch>& matches, Collectives& found);

}  // namespace gpu_profile
