// mpi-program [RANK MS]: an MPI code on the simulated GPU. RANK pauses for MS in each step but the first.
// Of more than two ranks, the first two also reduce between themselves. Rank 0 prints the sum of all ranks'
// numbers.
#include <mpi.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include "tests/sim/gpu.hpp"

int main(int count, char** words) {
  using namespace std::chrono_literals;
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int sum = 0;
  MPI_Comm pair{};
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair);
  for (int step = 0; step < 10; ++step) {
    if (count == 3 && step > 0 && rank == std::atoi(words[1])) {
      std::ofstream("paused").close();
      std::this_thread::sleep_for(std::atoi(words[2]) * 1ms);
    }
    sim::launch({"stencil", 1ms});
    sim::synchronize();
    if (size > 2 && rank < 2) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, pair);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("%d ranks, sum %d\n", size, sum);
  MPI_Finalize();
}
