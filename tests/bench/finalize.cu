// finalize LIBCUPTI WORK ENDING THREADS: traces threads that launch "kernels" or "graphs", ends the tracing,
// and lets them go on. It exits with 1 if CUDA gives an error, and with 2 if CUPTI does. The endings are:
//
//   disable   all is disabled and flushed, and CUPTI stays attached; this is the control
//   in-call   then cuptiFinalize is called as a call of CUDA returns, as in PyTorch's teardown
//   at-rest   then it is called while the threads stand still and the GPU is idle
#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#define CUPTI(function, ...) \
  require(reinterpret_cast<decltype(&function)>(dlsym(cupti, #function))(__VA_ARGS__), #function)

namespace {

void* cupti = nullptr;
CUpti_SubscriberHandle subscriber{};
std::atomic<bool> is_due{false}, has_ended{false};

__global__ void nothing() {}

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "finalize: %s\n", cudaGetErrorString(result));
  std::_Exit(1);
}

void require(CUptiResult result, const char* function) {
  if (result == CUPTI_SUCCESS) return;
  std::fprintf(stderr, "finalize: %s gave %d\n", function, result);
  std::_Exit(2);
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = 1 << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void drop_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                 size_t /*used*/) {
  std::free(buffer);
}

void finalize_on_return(void* /*own*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                        const void* call) {
  if (static_cast<const CUpti_CallbackData*>(call)->callbackSite != CUPTI_API_EXIT || !is_due.exchange(false))
    return;
  CUPTI(cuptiUnsubscribe, subscriber);
  CUPTI(cuptiFinalize);
  has_ended = true;
}

class Launcher {
 public:
  explicit Launcher(bool has_graph) {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    if (!has_graph) return;
    cudaGraph_t graph{};
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    launch_kernels();
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiate(&graph_, graph, 0));
  }

  void run(int steps) const {
    for (int step = 0; step < steps; ++step) {
      graph_ != nullptr ? check(cudaGraphLaunch(graph_, stream_)) : launch_kernels();
      check(cudaStreamSynchronize(stream_));
    }
  }

 private:
  void launch_kernels() const {
    for (int kernel = 0; kernel < 10; ++kernel) nothing<<<1, 1, 0, stream_>>>();
    check(cudaGetLastError());
  }

  cudaStream_t stream_{};
  cudaGraphExec_t graph_{};
};

void end_tracing(std::string_view ending) {
  CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (ending == "in-call") {
    CUPTI(cuptiSubscribe, &subscriber, finalize_on_return, nullptr);
    CUPTI(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    is_due = true;
    return;
  }
  if (ending == "at-rest") CUPTI(cuptiFinalize);
  has_ended = true;
}

}  // namespace

int main(int count, char** words) {
  if (count != 5 || (cupti = dlopen(words[1], RTLD_NOW)) == nullptr) return 3;
  const std::string_view work = words[2], ending = words[3];
  const int thread_count = std::atoi(words[4]);
  CUPTI(cuptiActivityRegisterCallbacks, lend_buffer, drop_buffer);
  CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  std::barrier traced(thread_count + 1);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&] {
      const Launcher launcher(work == "graphs");
      launcher.run(10);
      traced.arrive_and_wait();
      while (!has_ended) ending == "at-rest" ? std::this_thread::yield() : launcher.run(1);
      launcher.run(20);
    });
  }
  traced.arrive_and_wait();
  end_tracing(ending);
}
