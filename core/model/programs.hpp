// Decides which ranks ran together, where a job runs several programs one after another.
#pragma once

#include "core/model/ranks.hpp"

namespace gpu_profile {

// Sets each rank's `program`, counting from 0 by their starts, and returns how many there are, or 1 for none.
// A launcher's restart of its ranks is another program too.
size_t assign_programs(Ranking& ranking, const std::vector<ProcessInfo>& processes);

}  // namespace gpu_profile
