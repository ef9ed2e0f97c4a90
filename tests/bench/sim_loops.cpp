// The workloads of loops.cu that the simulated GPU can run, for measuring the collector with no GPU.
#include <nvtx3/nvToolsExt.h>

#include "tests/sim/gpu.hpp"

extern "C" {

void empty_kernels(int count) {
  for (int kernel = 0; kernel < count; ++kernel) sim::launch({"nothing", sim::Time(1)});
  sim::synchronize();
}

void empty_range(const char* name) {
  nvtxRangePushA(name);
  nvtxRangePop();
}

void range_pairs(int count) {
  // A process records only once it has opened a GPU.
  [[maybe_unused]] static const bool has_gpu = (empty_kernels(1), true);
  for (int pair = 0; pair < count; ++pair) empty_range("aten::layer_norm");
}
}
