// Whether the program uses MPI and, with the mpi extra, its calls that communicate, as ranges in the NVTX
// domain "MPI". The collector links no MPI, so this serves Open MPI and MPICH alike.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_mpi_source(Hub& hub);

}  // namespace gpu_profile
