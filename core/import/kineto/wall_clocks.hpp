// Moves the traces of a host whose wall clock is plainly apart from those of the others.
#pragma once

#include "core/import/kineto/ranks.hpp"

namespace gpu_profile::kineto {

// Each replica's first host keeps its clock, and so does every host whose times the collectives allow.
void align_wall_clocks(std::vector<TracedRank>& ranks);

}  // namespace gpu_profile::kineto
