// One of two ranks that meet through a file. It has the CUDA runtime linked in, makes its communicator
// inside a group as JAX does, so that NCCL describes it with no id, and replays a graph of two collectives.
#include <nccl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#define CHECK(call) \
  if ((call) != 0) return std::fprintf(stderr, "%s failed\n", #call), 1

int main() {
  const int rank = std::atoi(std::getenv("SLURM_PROCID"));
  setenv("NCCL_HOSTID", rank == 0 ? "rank0" : "rank1", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  setenv("NCCL_SOCKET_IFNAME", "eth0", 1);
  float* data = nullptr;
  cudaStream_t stream = nullptr;
  CHECK(cudaMalloc(&data, 1 << 22));
  CHECK(cudaStreamCreate(&stream));

  ncclUniqueId id;
  if (rank == 0) {
    CHECK(ncclGetUniqueId(&id));
    std::ofstream("nccl-id").write(id.internal, sizeof id);
  }
  while (!std::ifstream("nccl-id").read(id.internal, sizeof id)) usleep(10000);
  ncclComm_t communicator = nullptr;
  CHECK(ncclGroupStart());
  CHECK(ncclCommInitRank(&communicator, 2, id, rank));
  CHECK(ncclGroupEnd());
  CHECK(ncclAllReduce(data, data, 256, ncclFloat, ncclSum, communicator, stream));
  CHECK(cudaStreamSynchronize(stream));

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  CHECK(ncclAllReduce(data, data, 4096, ncclFloat, ncclSum, communicator, stream));
  CHECK(ncclGroupStart());
  CHECK(ncclSend(data, 1024, ncclFloat, 1 - rank, communicator, stream));
  CHECK(ncclRecv(data + 1024, 1024, ncclFloat, 1 - rank, communicator, stream));
  CHECK(ncclGroupEnd());
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&instance, graph, 0));
  CHECK(cudaGraphDestroy(graph));
  for (int step = 0; step < 10; ++step) CHECK(cudaGraphLaunch(instance, stream));
  CHECK(cudaStreamSynchronize(stream));
  usleep(500000);
  _exit(0);
}
