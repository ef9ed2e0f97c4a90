// A launch-bound loop, for what an idle profiler costs.
//
//   launch-loop time BEFORE AFTER   prints the microseconds for a launch (10th percentile) in between
//   launch-loop graphs SECONDS      captures a graph of 3 nodes at once, and replays it every 10 ms
//
// Each begins with cudaProfilerStart.
#include <cuda_profiler_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

__global__ void count(unsigned long long* total) {
  atomicAdd(total, 1ULL);
}

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "launch-loop: %s\n", cudaGetErrorString(result));
  std::_Exit(1);
}

double seconds() {
  static const auto start = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Counter {
  Counter() {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&total, sizeof *total));
    check(cudaMemsetAsync(total, 0, sizeof *total, stream));
  }
  void launch(int times) const {
    for (int time = 0; time < times; ++time) count<<<1, 1, 0, stream>>>(total);
    check(cudaGetLastError());
  }
  cudaGraphExec_t capture(int nodes) const {
    cudaGraph_t graph{};
    cudaGraphExec_t replay{};
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    launch(nodes);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&replay, graph, 0));
    check(cudaGraphDestroy(graph));
    return replay;
  }

  cudaStream_t stream{};
  unsigned long long* total = nullptr;
};

void time_launches(double from, double until) {
  const Counter counter;
  std::vector<double> times;
  for (double start = 0; (start = seconds()) < until;) {
    // As in PyTorch, calls that launch nothing come with each that does.
    for (int launch = 0, device = 0; launch < 200; ++launch) {
      for (int call = 0; call < 16; ++call) cudaGetDevice(&device);
      counter.launch(1);
    }
    check(cudaStreamSynchronize(counter.stream));
    if (start >= from) times.push_back((seconds() - start) * 1e6 / 200);
  }
  std::sort(times.begin(), times.end());
  std::printf("%.3f\n", times.at(times.size() / 10));
}

}  // namespace

int main(int word_count, char** words) {
  const std::string mode = word_count > 2 ? words[1] : "";
  const double until = std::atof(words[word_count - 1]);
  check(cudaFree(nullptr));
  check(cudaProfilerStart());
  if (mode == "time") time_launches(std::atof(words[2]), until);
  if (mode == "graphs") {
    const Counter counter;
    for (const cudaGraphExec_t graph = counter.capture(3); seconds() < until;) {
      check(cudaGraphLaunch(graph, counter.stream));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}
