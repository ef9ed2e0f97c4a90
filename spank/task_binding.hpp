// Binds a task near its GPU, in the task's own process, just before it becomes the user's program.
#pragma once

#include "core/session/session.hpp"
#include "spank/spank_api.hpp"

namespace gpu_profile {

// Called in slurmstepd before it forks the tasks. Maps the memory through which they exchange their CPUs and
// GPUs. slurmstepd itself never reads that memory.
void prepare_binding(const Spank& spank);

// Leaves a PlacementNote in the task's environment, also where it changes nothing.
void bind_task(const Spank& spank, const Session& session);

}  // namespace gpu_profile
