// A process that drives several GPUs has several members of one communicator, and NCCL does not say which of
// them a call is for.
#pragma once

#include "core/load/nccl_groups.hpp"

namespace gpu_profile {

// Gives each call of such a communicator its GPU, and its number among that GPU's calls. Where those cannot
// be told it is left unnumbered.
void number_for_each_member(std::vector<NcclGroup>& groups, const ProcessInfo& process);

}  // namespace gpu_profile
