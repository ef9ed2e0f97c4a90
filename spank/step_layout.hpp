// Asks the controller where a step's tasks run.
#pragma once

#include <cstdint>

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

// Fills in the request's nodes and tasks. Throws if the controller does not answer.
void add_step_layout(uint32_t job, uint32_t step, Request& request);

// Whether Slurm has given the step a GPU. For a step that is not heterogeneous, that is one request.
bool step_has_gpus(uint32_t job, uint32_t step, bool may_be_heterogeneous);

// If srun talks to another cluster than that of slurm.conf, as with --clusters or in a federation: the value
// of SLURM_WORKING_CLUSTER that leads there. srun has taken that variable out of its own environment.
std::optional<std::string> other_cluster();

}  // namespace gpu_profile
