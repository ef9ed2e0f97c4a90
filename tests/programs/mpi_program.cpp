// mpi-program [RANK MS]: an MPI code on the simulated GPU. RANK pauses for MS in each step but the first.
// Of more than two ranks, the first two also reduce between themselves. Rank 0 prints the sum of all ranks'
// numbers. With the one argument "escape", it once leaves a call by a longjmp from its error handler.
#include <mpi.h>

#include <csetjmp>
#include <cstdio>
#include <fstream>
#include <thread>

#include "tests/sim/gpu.hpp"

namespace {

std::jmp_buf escape;

void leave_call(MPI_Comm* /*where*/, int* /*error*/, ...) {
  std::longjmp(escape, 1);
}

void fail_in_broadcast() {
  MPI_Errhandler handler{};
  MPI_Comm_create_errhandler(leave_call, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  if (setjmp(escape) == 0) MPI_Bcast(nullptr, -1, MPI_INT, 0, MPI_COMM_WORLD);
}

}  // namespace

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
    if (count == 2 && step == 1) fail_in_broadcast();
    if (size > 2 && rank < 2) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, pair);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("%d ranks, sum %d\n", size, sum);
  MPI_Finalize();
}
