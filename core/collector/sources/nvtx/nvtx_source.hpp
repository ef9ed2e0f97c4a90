// NVTX ranges and marks, with the arguments of NCCL's calls. The MPI source's ranges travel this way too.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_nvtx_source(Hub& hub);
void silence_nvtx();

}  // namespace gpu_profile
