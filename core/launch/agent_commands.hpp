// The command lines that start a profile's agents.
#pragma once

#include "core/launch/request.hpp"

namespace gpu_profile {

// To be tried in this order: srun with PMIx, then mpirun for a Slurm that lacks it. They have no stdio yet.
std::vector<Command> agent_commands(const Request& request);

}  // namespace gpu_profile
