// A rank's calls of MPI as collectives, and the arrivals by which they are matched with other ranks'.
#pragma once

#include "core/analysis/collectives/collectives.hpp"

namespace gpu_profile {

void add_mpi_calls(const Timeline& timeline, Index process, bool measured_clocks, Collectives& found);

}  // namespace gpu_profile
