// The two calls of the CUDA runtime that the collector looks for. It is built as libcudart.so.13.
#include "tests/sim/gpu.hpp"

#pragma GCC visibility push(default)
extern "C" {

int cudaDeviceSynchronize() {
  sim::synchronize();
  return 0;
}

int cudaStreamSynchronize(void* /*stream*/) {
  sim::synchronize();
  return 0;
}
}
#pragma GCC visibility pop
