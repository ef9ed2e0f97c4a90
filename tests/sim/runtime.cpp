// The two calls of the CUDA runtime that the collector looks for. It is built as libcudart.so.13.
#include "tests/sim/gpu.hpp"

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

cudaError_t cudaDeviceSynchronize() {
  sim::synchronize();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  sim::synchronize();
  return cudaSuccess;
}
