// Asks the controller where a step's tasks run.
#pragma once

#include <cstdint>

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

// Fills in the request's nodes and tasks. Throws if the controller does not answer.
void add_step_layout(uint32_t job, uint32_t step, Request& request);

// Whether Slurm has given the step a GPU. For a step that is not heterogeneous, that is one request.
bool step_has_gpus(uint32_t job, uint32_t step, bool may_be_heterogeneous);

}  // namespace gpu_profile
