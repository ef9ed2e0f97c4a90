// Counters see a whole GPU, so they are not read on one that another job uses too.
#pragma once

#include <vector>

#include "core/session/session.hpp"

namespace gpu_profile {

// Whether Slurm has given this job only a part of a GPU.
bool has_part_of_gpu();

// Whether one of the GPU's processes is not of this job. `users` are ours that have opened it. In a PID
// namespace the driver's numbers are not ours, and only their count tells.
bool has_stranger(const std::vector<int>& on_gpu, const std::vector<int>& users, const Session& session);

}  // namespace gpu_profile
