// A CUDA C++ program whose GPU work is known exactly.
//
//   kernels              1,000 axpy, 50 replays of a graph of 3 graph_node, 2 x 100 on_thread, one spin
//                        of 20 ms, one memset, two copies, and every form of NVTX call
//   kernels loop SECONDS a spin of 5 ms after another
//   kernels flood COUNT  empty kernels as fast as they can be launched
//   kernels waits COUNT  that many spins of 5 ms, for each of which another stream waits and the host polls
//   kernels leave        exits while a spin of 200 ms is running
//   kernels hang SECONDS 200 empty, a spin of a minute, 20 on_thread in another stream, and then SIGKILL
//   kernels stop         10 empty between cudaProfilerStart and Stop, and then SIGKILL
#include <cuda_profiler_api.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "tests/programs/nvtx_forms.hpp"

namespace demo {

template <class Real>
__global__ void axpy(Real factor, Real* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += factor;
}

__global__ void graph_node() {}
__global__ void on_thread() {}
__global__ void empty() {}

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spin(unsigned long long duration_ns) {
  for (const unsigned long long start = nanoseconds(); nanoseconds() - start < duration_ns;) {
  }
}

}  // namespace demo

namespace {

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "kernels: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

void replay_graph() {
  cudaStream_t stream{};
  cudaGraph_t graph{};
  cudaGraphExec_t replay{};
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int node = 0; node < 3; ++node) demo::graph_node<<<1, 1, 0, stream>>>();
  // Long enough for the collector's thread to make its calls during the capture.
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  for (int time = 0; time < 50; ++time) check(cudaGraphLaunch(replay, stream));
}

// Each turn has a spin, a wait for it in another stream, and a kernel there. The host polls the event. The
// spins go round three kinds of stream. At the end, a graph with two kernels and two waits is captured and
// launched.
void wait_across_streams(long turns) {
  cudaStream_t own{}, waiting{};
  cudaEvent_t event{};
  check(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const auto wait = [&](cudaStream_t stream, cudaStream_t awaited) {
    check(cudaEventRecord(event, awaited));
    check(cudaStreamWaitEvent(stream, event));
  };
  const auto take_turn = [&](cudaStream_t spinning) {
    demo::spin<<<1, 1, 0, spinning>>>(5'000'000);
    wait(waiting, spinning);
    demo::empty<<<1, 1, 0, waiting>>>();
  };
  const cudaStream_t kinds[] = {own, nullptr, cudaStreamPerThread};
  for (long turn = 0; turn < turns; ++turn) {
    take_turn(kinds[turn % 3]);
    while (cudaEventQuery(event) == cudaErrorNotReady) continue;
  }
  cudaGraph_t graph{};
  cudaGraphExec_t replay{};
  check(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
  take_turn(own);
  wait(own, waiting);
  check(cudaStreamEndCapture(own, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphLaunch(replay, own));
  check(cudaDeviceSynchronize());
}

void known_work() {
  make_every_nvtx_call();
  std::vector<float> host(4 * 128);
  const size_t bytes = host.size() * sizeof(float);
  float* values = nullptr;
  check(cudaMalloc(&values, bytes));
  check(cudaMemset(values, 0xff, bytes));
  check(cudaMemcpy(values, host.data(), bytes, cudaMemcpyHostToDevice));
  for (int time = 0; time < 1000; ++time) demo::axpy<<<4, 128>>>(1.0F, values);
  check(cudaMemcpy(host.data(), values, bytes, cudaMemcpyDeviceToHost));
  replay_graph();
  const auto launch = [] {
    for (int time = 0; time < 100; ++time) demo::on_thread<<<1, 1>>>();
  };
  std::thread first(launch);
  std::thread second(launch);
  first.join();
  second.join();
  demo::spin<<<1, 1>>>(20'000'000);
  check(cudaDeviceSynchronize());
  std::printf("result %g\n", host.back());
}

}  // namespace

int main(int count, char** words) {
  const std::string mode = count > 1 ? words[1] : "";
  const long amount = count > 2 ? std::atol(words[2]) : 0;
  if (mode == "loop") {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(amount);
    while (std::chrono::steady_clock::now() < end) {
      demo::spin<<<1, 1>>>(5'000'000);
      check(cudaDeviceSynchronize());
    }
  } else if (mode == "flood") {
    for (long time = 0; time < amount; ++time) demo::empty<<<1, 1>>>();
    check(cudaDeviceSynchronize());
  } else if (mode == "hang") {
    cudaStream_t other{};
    check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    // A kernel's first launch loads it, and would wait for the spin.
    demo::on_thread<<<1, 1, 0, other>>>();
    for (int time = 0; time < 200; ++time) demo::empty<<<1, 1>>>();
    demo::spin<<<1, 1>>>(60'000'000'000);
    for (int time = 0; time < 20; ++time) demo::on_thread<<<1, 1, 0, other>>>();
    std::this_thread::sleep_for(std::chrono::seconds(amount));
    std::raise(SIGKILL);
  } else if (mode == "stop") {
    check(cudaProfilerStart());
    for (int time = 0; time < 10; ++time) demo::empty<<<1, 1>>>();
    check(cudaDeviceSynchronize());
    check(cudaProfilerStop());
    std::raise(SIGKILL);
  } else if (mode == "waits") {
    wait_across_streams(amount);
  } else if (mode == "leave") {
    demo::spin<<<1, 1>>>(200'000'000);
  } else {
    known_work();
  }
}
