// driver-api: launches 100 kernels through the driver alone, so that it runs with any CUPTI.
// With the argument "fill", it then fills 1 GiB of the GPU's memory 500 times.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr const char* source =
    ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing() { ret; }\n";

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "driver-api: CUDA error %d\n", result);
  std::exit(1);
}

}  // namespace

int main(int count, char** /*words*/) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, source));
  check(cuModuleGetFunction(&kernel, module, "nothing"));
  for (int time = 0; time < 100; ++time)
    check(cuLaunchKernel(kernel, 3, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr));
  if (count > 1) {
    constexpr size_t bytes = size_t{1} << 30;
    CUdeviceptr block = 0;
    check(cuMemAlloc(&block, bytes));
    for (unsigned time = 0; time < 500; ++time) check(cuMemsetD32(block, time + 1, bytes / 4));
  }
  check(cuStreamSynchronize(nullptr));
}
