// An ordinary CUDA C++ program, with no NVTX, whose host holds up the GPU in the way that its argument names.
// Build it with nvcc -O2 -g. The line that a report should name has a comment "planted: CASE".
//
//   healthy    nothing is wrong
//   compute    a slow function runs on the host between steps
//   fsync      every tenth step writes a result file, and waits for the disk
//   malloc     each step allocates and frees its scratch memory
//   scalar     a blocking copy of one number follows each of many small kernels
//   mutex      each step waits for a lock that another thread holds
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int steps = 60;
constexpr int blocks = 1024, block_size = 256;
constexpr size_t cells = size_t{blocks} * block_size;

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// The kernels take the same time on any GPU.
__device__ void work_on(float* field, unsigned duration_ns) {
  const unsigned long long start = nanoseconds();
  field[blockIdx.x * blockDim.x + threadIdx.x] += 1;
  while (blockIdx.x == 0 && nanoseconds() - start < duration_ns) {
  }
}

}  // namespace

__global__ void advect(float* field) {
  work_on(field, 2'000'000);
}
__global__ void diffuse(float* field) {
  work_on(field, 3'000'000);
}
__global__ void project(float* field) {
  work_on(field, 1'000'000);
}
__global__ void relax(float* field) {
  work_on(field, 3'000);
}

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "host_causes: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

void rebuild_mesh(std::vector<double>& mesh) {
  for (const auto end = Clock::now() + 20ms; Clock::now() < end;) {
    for (size_t at = 1; at < cells; ++at) mesh[at] = mesh[at - 1] / 3 + 1;  // planted: compute
  }
}

// It goes on for as long on a fast disk as on a slow one.
void write_result(const std::vector<double>& mesh) {
  const int file = open("host_causes.result", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const size_t size = mesh.size() * sizeof(double);
  for (const auto end = Clock::now() + 200ms; Clock::now() < end;) {
    if (pwrite(file, mesh.data(), size, 0) < 0 || fsync(file) != 0) std::exit(1);  // planted: fsync
  }
  close(file);
}

void use_scratch_memory() {
  for (int part = 0; part < 16; ++part) {
    float* scratch = nullptr;
    check(cudaMalloc(&scratch, size_t{256} << 20));  // planted: malloc
    relax<<<blocks, block_size>>>(scratch);
    check(cudaFree(scratch));  // planted: malloc
  }
}

float relax_until_converged(float* field) {
  float residual = 0;
  for (int sweep = 0; sweep < 1000; ++sweep) {
    relax<<<1, block_size>>>(field);
    check(cudaMemcpy(&residual, field, sizeof residual, cudaMemcpyDeviceToHost));  // planted: scalar
  }
  return residual;
}

// Each step asks for a summary of the statistics, which another thread makes while it holds their lock.
class Statistics {
 public:
  Statistics() : summariser_([this] { summarise(); }) {}
  ~Statistics() {
    is_over_ = true;
    summariser_.join();
  }

  void add_step() {
    is_wanted_ = true;
    while (is_wanted_) std::this_thread::yield();
    const std::lock_guard<std::mutex> lock(mutex_);  // planted: mutex
    ++count_;
  }

 private:
  void summarise() {
    for (; !is_over_; std::this_thread::sleep_for(200us)) {
      if (!is_wanted_) continue;
      const std::lock_guard<std::mutex> lock(mutex_);
      is_wanted_ = false;
      std::this_thread::sleep_for(20ms);
    }
  }

  std::mutex mutex_;
  int count_ = 0;
  std::atomic<bool> is_wanted_{false}, is_over_{false};
  std::thread summariser_;
};

void advance(float* field, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    advect<<<blocks, block_size>>>(field);
    diffuse<<<blocks, block_size>>>(field);
  }
  project<<<blocks, block_size>>>(field);
  check(cudaDeviceSynchronize());
}

int main(int count, char** words) {
  const std::vector<std::string> causes{"healthy", "compute", "fsync", "malloc", "scalar", "mutex"};
  const std::string cause = count == 2 ? words[1] : "";
  if (std::find(causes.begin(), causes.end(), cause) == causes.end()) {
    std::fprintf(stderr, "Usage: host_causes healthy|compute|fsync|malloc|scalar|mutex\n");
    return 2;
  }
  float* field = nullptr;
  check(cudaMalloc(&field, cells * sizeof(float)));
  check(cudaMemset(field, 0, cells * sizeof(float)));
  std::vector<double> mesh(cells, 1.0);
  const auto statistics = cause == "mutex" ? std::make_unique<Statistics>() : nullptr;
  for (int step = 1; step <= steps; ++step) {
    advance(field, cause == "healthy" ? 7 : 4);
    if (cause == "compute") rebuild_mesh(mesh);
    if (cause == "fsync" && step % 10 == 0) write_result(mesh);
    if (cause == "malloc") use_scratch_memory();
    if (cause == "scalar") mesh[0] = relax_until_converged(field);
    if (statistics) statistics->add_step();
  }
  unlink("host_causes.result");
  std::printf("%d steps, %g\n", steps, mesh.back());
  return 0;
}
