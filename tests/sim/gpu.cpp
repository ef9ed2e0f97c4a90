#include "tests/sim/gpu.hpp"

#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/syscall.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "tests/sim/driver.hpp"
#include "tests/sim/work_log.hpp"

namespace sim {
namespace {

constexpr Time launch_latency = 5us;
constexpr Time gap_between_work = 1us;
constexpr size_t queue_depth = 1024;

std::atomic<Tracer*> the_tracer{nullptr};
std::atomic<uint32_t> last_correlation{0};
thread_local int current_device = -1;

std::atomic<uint64_t> blocks_begun{0}, blocks_ended{0};

// The real driver holds its context's lock over such a wait.
void block_driver_until(const std::function<Time()>& end) {
  ++blocks_begun;
  const Time done = end();
  std::this_thread::sleep_for(done - now());
  ++blocks_ended;
}

void log_work(const Work& work, Time end) {
  if (work.kind == Work::Kind::wait || work_log() < 0) return;
  const bool is_product =
      work.name != nullptr && std::string_view(work.name).find("gemm") != std::string_view::npos;
  const LoggedWork logged{work.start, end, work.bytes, work.device, is_product ? 1U : 0U};
  if (write(work_log(), &logged, sizeof logged) < 0) std::abort();
}

// One stream of one device, with a thread that works out the times of its work in order.
class Queue {
 public:
  Queue() {
    std::thread([this] { run(); }).detach();
  }

  void add(const std::shared_ptr<Work>& work, EndGivenStart end_given_start) {
    const std::lock_guard lock(mutex_);
    pending_.push_back({work, now() + launch_latency, std::move(end_given_start)});
    latest_.push_back(work);
    if (latest_.size() > queue_depth) latest_.pop_front();
    changed_.notify_all();
  }

  void wait_for_room() {
    std::unique_lock lock(mutex_);
    if (latest_.size() < queue_depth) return;
    const std::shared_ptr<Work> oldest = latest_.front();
    lock.unlock();
    if (const Time end = oldest->end; end == 0s || end > now()) block_driver_until(end_of(oldest));
  }

  // Returns a function that gives the end of what is in the queue now, and blocks until it is known.
  std::function<Time()> end_so_far() {
    const std::lock_guard lock(mutex_);
    return end_of(latest_.empty() ? nullptr : latest_.back());
  }

 private:
  struct Pending {
    std::shared_ptr<Work> work;
    Time earliest;
    EndGivenStart end_given_start;
  };

  std::function<Time()> end_of(const std::shared_ptr<Work>& work) {
    return [this, work] {
      std::unique_lock waiting(mutex_);
      changed_.wait(waiting, [&] { return !work || work->end.load() != 0s; });
      return work ? work->end.load() : 0s;
    };
  }

  [[noreturn]] void run() {
    Time free_at{0};
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return !pending_.empty(); });
      const Pending next = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      next.work->start = std::max(next.earliest, free_at + gap_between_work);
      free_at = next.end_given_start(next.work->start);
      log_work(*next.work, free_at);
      lock.lock();
      next.work->end = free_at;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pending> pending_;
  std::deque<std::shared_ptr<Work>> latest_;
};

std::mutex queues_mutex;
// Never destroyed: their threads outlive main.
std::map<std::pair<int, Stream>, Queue>& queues() {
  static auto& all = *new std::map<std::pair<int, Stream>, Queue>;
  return all;
}

Queue& queue_of(Stream stream) {
  const std::lock_guard lock(queues_mutex);
  return queues()[{current_device, stream}];
}

void submit_kernel(const char* name, Stream stream, uint32_t correlation, EndGivenStart end) {
  const auto work = new_work(Work::Kind::kernel, stream, correlation);
  work->name = name;
  submit(work, std::move(end));
}

// What the driver is to do in a call, which it gets in the place of the call's last argument.
using Deed = std::function<void()>;

// The simulated runtime is in this library. Like the real one it calls the driver through the addresses that
// cuGetProcAddress has given it.
struct RuntimePointers {
  int (*launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, uintptr_t,
                void**, const Deed*);
  int (*launch_ex)(const void*, void*, void**, const Deed*);
  int (*launch_graph)(Graph, uintptr_t);
  int (*synchronize)();
  int (*copy_to_host)(const Deed*, uint64_t, size_t);
  int (*start_profiler)();
  int (*stop_profiler)();
};

const RuntimePointers& driver_pointers() {
  static const RuntimePointers pointers = [] {
    const auto look_up = reinterpret_cast<int (*)(const char*, void*, int, uint64_t, void*)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY), "cuGetProcAddress_v2"));
    RuntimePointers found{};
    const std::map<std::string, void*> places{
        {"cuLaunchKernel", &found.launch},          {"cuLaunchKernelEx", &found.launch_ex},
        {"cuGraphLaunch", &found.launch_graph},     {"cuCtxSynchronize", &found.synchronize},
        {"cuProfilerStart", &found.start_profiler}, {"cuProfilerStop", &found.stop_profiler},
        {"cuMemcpyDtoH", &found.copy_to_host}};
    for (const auto& [name, place] : places) look_up(name.c_str(), place, 13000, 0, nullptr);
    return found;
  }();
  return pointers;
}

void move_bytes(uint32_t call_id, Work::Kind kind, uint64_t bytes, Time duration) {
  api_call(false, call_id, [&](uint32_t correlation) {
    const Deed move = [&] {
      const auto work = new_work(kind, default_stream, correlation);
      work->bytes = bytes;
      submit(work, lasting(duration));
      if (kind == Work::Kind::copy_to_host) block_driver_until(queue_of(default_stream).end_so_far());
    };
    if (kind != Work::Kind::copy_to_host) return move();
    driver_pointers().copy_to_host(&move, 0, bytes);
  });
}

}  // namespace

Stream stream_of(uintptr_t handle) {
  return handle <= 2 ? default_stream : static_cast<Stream>(handle);
}

void api_call(bool driver, uint32_t id, const std::function<void(uint32_t)>& body) {
  if (current_device < 0) set_device(0);
  Tracer* tracer = the_tracer;
  const uint64_t start = tracer != nullptr ? tracer->timestamp() : 0;
  if (tracer != nullptr)
    tracer->called({false, CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, ++last_correlation, start, start});
  const uint32_t correlation = ++last_correlation;
  // The runtime's launch ends in the driver's, which has callbacks but no record of its own.
  const bool nests = !driver && id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000;
  if (tracer != nullptr) tracer->call_back({driver, id, correlation}, true);
  if (tracer != nullptr && nests)
    tracer->call_back({true, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, correlation}, true);
  body(correlation);
  if (tracer == nullptr) return;
  if (nests) tracer->call_back({true, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, correlation}, false);
  tracer->called({driver, id, correlation, start, tracer->timestamp()});
  tracer->call_back({driver, id, correlation}, false);
}

std::shared_ptr<Work> new_work(Work::Kind kind, Stream stream, uint32_t correlation) {
  auto work = std::make_shared<Work>();
  work->kind = kind;
  work->device = static_cast<uint32_t>(current_device);
  work->stream = stream;
  work->correlation = correlation;
  return work;
}

void submit(const std::shared_ptr<Work>& work, EndGivenStart end_given_start) {
  queue_of(work->stream).wait_for_room();
  if (Tracer* tracer = the_tracer; tracer != nullptr && work->kind != Work::Kind::wait)
    tracer->launched(work);
  queue_of(work->stream).add(work, std::move(end_given_start));
}

EndGivenStart lasting(Time duration) {
  return [=](Time start) { return start + duration; };
}

Tracer* attached_tracer() {
  return the_tracer;
}

void have_driver_launch(Graph instance) {
  driver_pointers().launch_graph(instance, default_stream);
}

Time now() {
  // Past the C library, where a test may step the wall clock: a GPU's own does not follow.
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_REALTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

void set_tracer(Tracer* tracer) {
  the_tracer = tracer;
}

void wait_for_blocked_call() {
  for (const uint64_t begun = blocks_begun; blocks_ended < begun;) std::this_thread::sleep_for(1ms);
}

void set_device(int ordinal) {
  open_device(ordinal);
  current_device = ordinal;
}

void launch(Kernel kernel, Stream stream) {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, [&](uint32_t correlation) {
    const Deed run = [&] {
      if (is_captured(stream)) return capture_kernel(kernel.name, [=] { return lasting(kernel.duration); });
      submit_kernel(kernel.name, stream, correlation, lasting(kernel.duration));
    };
    driver_pointers().launch(nullptr, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, &run);
  });
}

void launch_waiting(const char* name, Stream stream, EndGivenStart end_given_start) {
  launch_prepared(name, stream, [end = std::move(end_given_start)] { return end; });
}

void launch_prepared(const char* name, Stream stream, const std::function<EndGivenStart()>& prepare) {
  api_call(true, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, [&](uint32_t correlation) {
    const Deed run = [&] {
      if (is_captured(stream)) return capture_kernel(name, prepare);
      submit_kernel(name, stream, correlation, prepare());
    };
    driver_pointers().launch_ex(nullptr, nullptr, nullptr, &run);
  });
}

#pragma GCC visibility push(default)
// cuda.h declares these symbols with types of its own.
int get_context_device(int* device) __asm__("cuCtxGetDevice");
int get_context(void** context) __asm__("cuCtxGetCurrent");
int launch_kernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, uintptr_t,
                  void**, const Deed* run) __asm__("cuLaunchKernel");
int launch_kernel_ex(const void*, void*, void**, const Deed* run) __asm__("cuLaunchKernelEx");
int copy_back(const Deed* copy, uint64_t, size_t) __asm__("cuMemcpyDtoH_v2");
int synchronize_context() __asm__("cuCtxSynchronize");

// A program that calls it itself has no deed, and a function from cuModuleGetFunction.
int launch_kernel(void* function, unsigned /*x*/, unsigned /*y*/, unsigned /*z*/, unsigned /*block_x*/,
                  unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared*/, uintptr_t /*stream*/,
                  void** /*arguments*/, const Deed* run) {
  if (run != nullptr) {
    (*run)();
  } else {
    api_call(true, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, [&](uint32_t correlation) {
      submit_kernel(static_cast<const char*>(function), default_stream, correlation, lasting(1us));
    });
  }
  return 0;
}

int launch_kernel_ex(const void* /*config*/, void* /*function*/, void** /*arguments*/, const Deed* run) {
  (*run)();
  return 0;
}

int copy_back(const Deed* copy, uint64_t /*source*/, size_t /*bytes*/) {
  (*copy)();
  return 0;
}

int synchronize_context() {
  std::vector<std::function<Time()>> ends;
  {
    const std::lock_guard lock(queues_mutex);
    for (auto& [key, queue] : queues()) {
      if (key.first == current_device) ends.push_back(queue.end_so_far());
    }
  }
  for (const auto& end : ends) {
    const Time done = end();
    std::this_thread::sleep_for(done - now());
  }
  return 0;
}

int get_context_device(int* device) {
  constexpr int invalid_context = 201;
  *device = current_device;
  return current_device < 0 ? invalid_context : 0;
}

int get_context(void** context) {
  *context = current_device < 0 ? nullptr : &queues();
  if (Tracer* tracer = the_tracer)
    tracer->call_back({true, CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent, 0}, false);
  return 0;
}

#pragma GCC visibility pop

void copy_to_device(uint64_t bytes, Time duration, bool pinned) {
  move_bytes(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020,
             pinned ? Work::Kind::pinned_copy : Work::Kind::pageable_copy, bytes, duration);
}

void copy_to_host(uint64_t bytes, Time duration) {
  move_bytes(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020, Work::Kind::copy_to_host, bytes, duration);
}

void copy_to_peer(uint64_t bytes, Time duration) {
  move_bytes(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020, Work::Kind::peer_copy, bytes, duration);
}

void decompress(uint64_t bytes, Time duration) {
  api_call(true, CUPTI_DRIVER_TRACE_CBID_cuMemBatchDecompressAsync, [&](uint32_t correlation) {
    const auto work = new_work(Work::Kind::decompression, default_stream, correlation);
    work->bytes = bytes;
    submit(work, lasting(duration));
  });
}

void fill(uint64_t bytes, Time duration) {
  move_bytes(CUPTI_RUNTIME_TRACE_CBID_cudaMemsetAsync_v3020, Work::Kind::fill, bytes, duration);
}

int record_event(Event* event, uintptr_t stream) {
  runtime_call(CUPTI_RUNTIME_TRACE_CBID_cudaEventRecord_v3020,
               [&] { *event = queue_of(stream_of(stream)).end_so_far(); });
  return 0;
}

int wait_for_event(uintptr_t stream, const Event* event) {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaStreamWaitEvent_v3020, [&](uint32_t correlation) {
    submit(new_work(Work::Kind::wait, stream_of(stream), correlation),
           [end = *event](Time start) { return std::max(start, end()); });
  });
  return 0;
}

void synchronize() {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020,
           [](uint32_t /*correlation*/) { driver_pointers().synchronize(); });
}

void runtime_call(uint32_t id, const std::function<void()>& body) {
  api_call(false, id, [&](uint32_t /*correlation*/) { body(); });
}

void touch_pages(uint64_t address, uint64_t bytes, bool on_gpu) {
  constexpr uint64_t bytes_of_fault = 64 << 10;
  if (on_gpu) launch({"touch", 100us});
  Tracer* tracer = the_tracer;
  for (uint64_t at = 0; tracer != nullptr && at < bytes; at += bytes_of_fault) {
    tracer->faulted(
        {on_gpu, static_cast<uint32_t>(current_device), address + at, std::min(bytes_of_fault, bytes - at)});
  }
}

int cudaProfilerStart() {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000,
           [](uint32_t /*correlation*/) { driver_pointers().start_profiler(); });
  return 0;
}

int cudaProfilerStop() {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000,
           [](uint32_t /*correlation*/) { driver_pointers().stop_profiler(); });
  return 0;
}

}  // namespace sim

void sim_run_kernels(int device, int count) {
  using namespace std::chrono_literals;
  sim::set_device(device);
  for (int kernel = 0; kernel < count; ++kernel) sim::launch({"work", 100us});
  sim::synchronize();
}

void sim_open(int device) {
  sim::set_device(device);
}

void sim_launch(const char* name, int microseconds) {
  sim::launch({name, std::chrono::microseconds(microseconds)});
}

void sim_copy(int to_host, int bytes, int microseconds) {
  const std::chrono::microseconds duration(microseconds);
  if (to_host != 0) return sim::copy_to_host(static_cast<uint64_t>(bytes), duration);
  sim::copy_to_device(static_cast<uint64_t>(bytes), duration, true);
}

void sim_synchronize() {
  sim::synchronize();
}

void sim_push(const char* name) {
  nvtxRangePushA(name);
}

void sim_pop() {
  nvtxRangePop();
}
