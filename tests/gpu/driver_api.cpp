// driver-api: launches 100 kernels through the driver alone, so that it runs with any CUPTI.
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

int main() {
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
  check(cuStreamSynchronize(nullptr));
}
