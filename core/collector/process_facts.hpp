// What a recording says about its process.
#pragma once

#include "core/control/session.hpp"

namespace gpu_profile {

// Those that hold from the start.
Fields initial_facts(const Session& session);

// Looks at the variables that may hold this process's rank. Only for the program's own threads:
// on ours, getenv could meet the program's setenv.
void read_rank_variables();

// The facts about those that have changed since the last call.
Fields take_rank_facts();

}  // namespace gpu_profile
