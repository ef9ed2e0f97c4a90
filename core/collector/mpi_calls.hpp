// The profiled program's own MPI. The collector links none, so this serves Open MPI and MPICH alike.
#pragma once

namespace gpu_profile {

// Whether the program has initialised MPI, now or earlier.
bool program_uses_mpi();

// Records its blocking MPI calls from now on, as ranges in the NVTX domain "MPI".
// Returns false if it has loaded no MPI.
bool trace_mpi_calls();

}  // namespace gpu_profile
