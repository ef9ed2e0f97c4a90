// mpi-program: an MPI code on the simulated GPU. Rank 0 prints the sum of all ranks' numbers.
#include <mpi.h>

#include <cstdio>

#include "tests/sim/gpu.hpp"

int main() {
  using namespace std::chrono_literals;
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int sum = 0;
  for (int step = 0; step < 10; ++step) {
    sim::launch({"stencil", 1ms});
    sim::synchronize();
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("%d ranks, sum %d\n", size, sum);
  MPI_Finalize();
}
