// Whether moving a node's tasks would make them get in each other's way.
#pragma once

#include "core/placement/machine.hpp"

namespace gpu_profile {

// `before` and `after` hold each task's CPUs. Two tasks may have a hardware thread, or a core, in common
// only if they had one before. Linux spreads tasks whose CPUs overlap, so they may also not be bound
// together while there is room for all to be apart.
bool adds_sharing(const Machine& machine, const std::vector<CpuList>& before,
                  const std::vector<CpuList>& after, size_t cpus_per_task);

}  // namespace gpu_profile
