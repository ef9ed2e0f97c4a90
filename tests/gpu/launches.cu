// launches KIND...: gives the GPU work in one of the less usual ways. Each kernel is named after its way.
//
//   cluster       10 kernels whose blocks are in clusters
//   cooperative   10 cooperative kernels
//   dependent     10 kernels, each of which may start before the one before it has ended
//   green         10 kernels in a green context, which has a part of the GPU
//   batch         one call that copies 4 blocks of 1 MiB
//   loop          2 launches of a graph that loops over its kernel 5 times, which make-loop has made
//   from-device   2 launches of a graph, whose kernel launches another graph with a kernel of 5 ms
//
// The words start, open and close raise triggers: cudaProfilerStart, and the ranges open99 and close.
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

__global__ void cluster() {}
__global__ void cooperative() {}
__global__ void dependent() {}
__global__ void green() {}

__device__ int turns = 0;
__global__ void loop(cudaGraphConditionalHandle goes_on) {
  cudaGraphSetConditional(goes_on, ++turns % 5 != 0);
}

__global__ void launcher(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
}

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void from_device() {
  for (const unsigned long long start = nanoseconds(); nanoseconds() - start < 5'000'000;) {
  }
}

namespace {

cudaStream_t stream{};
cudaGraphExec_t looping{};

void check(int result) {
  if (result == 0) return;
  std::fprintf(stderr, "launches: CUDA error %d\n", result);
  std::exit(1);
}

void launch_with(void (*kernel)(), cudaLaunchAttributeID id, cudaLaunchAttributeValue value) {
  cudaLaunchAttribute attribute{};
  attribute.id = id;
  attribute.val = value;
  const cudaLaunchConfig_t config{dim3(4), dim3(32), 0, stream, &attribute, 1};
  for (int time = 0; time < 10; ++time) check(cudaLaunchKernelEx(&config, kernel));
}

void launch_clusters() {
  cudaLaunchAttributeValue value{};
  value.clusterDim = {2, 1, 1};
  launch_with(cluster, cudaLaunchAttributeClusterDimension, value);
}

void launch_cooperative() {
  for (int time = 0; time < 10; ++time)
    check(cudaLaunchCooperativeKernel(cooperative, dim3(4), dim3(32), nullptr, 0, stream));
}

void launch_dependent() {
  cudaLaunchAttributeValue value{};
  value.programmaticStreamSerializationAllowed = 1;
  launch_with(dependent, cudaLaunchAttributeProgrammaticStreamSerialization, value);
}

void launch_in_green_context() {
  CUdevResource whole{}, part{};
  CUdevResourceDesc description{};
  CUgreenCtx context{};
  unsigned parts = 1;
  check(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  check(cuDevSmResourceSplitByCount(&part, &parts, &whole, nullptr, 0, 16));
  check(cuDevResourceGenerateDesc(&description, &part, 1));
  check(cuGreenCtxCreate(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  check(cuGreenCtxStreamCreate(&stream, context, CU_STREAM_NON_BLOCKING, 0));
  for (int time = 0; time < 10; ++time) green<<<4, 32, 0, stream>>>();
}

void copy_batch() {
  constexpr size_t count = 4;
  void *from[count], *to[count];
  size_t sizes[count], first = 0;
  for (size_t block = 0; block < count; ++block) {
    sizes[block] = 1 << 20;
    check(cudaMallocHost(&from[block], sizes[block]));
    check(cudaMalloc(&to[block], sizes[block]));
  }
  cudaMemcpyAttributes order{};
  order.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  check(cudaMemcpyBatchAsync(to, from, sizes, count, &order, &first, 1, stream));
}

void launch_twice(cudaGraphExec_t graph) {
  for (int time = 0; time < 2; ++time) {
    check(cudaGraphLaunch(graph, stream));
    check(cudaStreamSynchronize(stream));
  }
}

void make_loop() {
  cudaGraph_t graph{};
  cudaGraphNode_t node{};
  cudaGraphNodeParams turn{cudaGraphNodeTypeConditional};
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphConditionalHandleCreate(&turn.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  turn.conditional.type = cudaGraphCondTypeWhile;
  turn.conditional.size = 1;
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &turn));
  check(cudaStreamBeginCaptureToGraph(stream, turn.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  loop<<<1, 1, 0, stream>>>(turn.conditional.handle);
  check(cudaStreamEndCapture(stream, nullptr));
  check(cudaGraphInstantiate(&looping, graph, 0));
}

// The agent needs a moment before a window can open, and tracing outlasts a window by 2 s.
void raise_range(const char* name, unsigned seconds_before, unsigned seconds_after) {
  sleep(seconds_before);
  nvtxRangePushA(name);
  nvtxRangePop();
  sleep(seconds_after);
}

cudaGraphExec_t capture(const std::function<void()>& launch, unsigned long long flags) {
  cudaGraph_t graph{};
  cudaGraphExec_t instance{};
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&instance, graph, flags));
  return instance;
}

void launch_from_device() {
  cudaGraphExec_t inner =
      capture([] { from_device<<<1, 1, 0, stream>>>(); }, cudaGraphInstantiateFlagDeviceLaunch);
  check(cudaGraphUpload(inner, stream));
  launch_twice(capture([&] { launcher<<<1, 1, 0, stream>>>(inner); }, 0));
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)()> kinds{{"cluster", launch_clusters},
                                                {"cooperative", launch_cooperative},
                                                {"dependent", launch_dependent},
                                                {"green", launch_in_green_context},
                                                {"batch", copy_batch},
                                                {"make-loop", make_loop},
                                                {"loop", [] { launch_twice(looping); }},
                                                {"start", [] { check(cudaProfilerStart()); }},
                                                {"open", [] { raise_range("open99", 2, 0); }},
                                                {"close", [] { raise_range("close", 0, 3); }},
                                                {"from-device", launch_from_device}};
  for (int word = 1; word < count; ++word) {
    check(cudaStreamCreate(&stream));
    kinds.at(words[word])();
    check(cudaStreamSynchronize(stream));
  }
}
