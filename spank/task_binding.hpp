// Binds a task near its GPU, in the task's own process, just before it becomes the user's program.
#pragma once

#include "core/control/session.hpp"
#include "spank/spank_api.hpp"

namespace gpu_profile {

// Leaves a PlacementNote in the task's environment, also where it changes nothing.
void bind_task(const Spank& spank, const Session& session, const std::string& step_gpus);

}  // namespace gpu_profile
