// The simulated GPU, as the programs that run on it and the simulated CUPTI see it.
// It is built as libcuda.so.1, and like the real driver it loads CUDA_INJECTION64_PATH in cuInit.
//
// Work takes no CPU: its times are worked out when it is launched, and whoever waits for it sleeps.
// As on a real GPU, a launch blocks while its stream has 1,024 pieces of unfinished work.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#pragma GCC visibility push(default)
namespace sim {

using namespace std::chrono_literals;
// Instants are on the wall clock, the only one that the private cluster's nodes share.
using Time = std::chrono::nanoseconds;
Time now();

using Stream = uint32_t;
inline constexpr Stream default_stream = 7;

struct Kernel {
  const char* name;
  Time duration;
};

// Initialises CUDA, and returns how many GPUs CUDA_VISIBLE_DEVICES leaves of the two.
int device_count();
// Opens a GPU, for the calling thread.
void set_device(int ordinal);

void launch(Kernel kernel, Stream stream = default_stream);
void launch_graph(std::span<const Kernel> nodes);
// A kernel that ends when `end_given_start` says, which may block until other ranks have arrived.
void launch_waiting(const char* name, Stream stream, std::function<Time(Time)> end_given_start);
// As launch_waiting, but in a capture `prepare` is called anew at each launch of the graph.
void launch_prepared(const char* name, Stream stream,
                     const std::function<std::function<Time(Time)>()>& prepare);
// What `launches` launches on the default stream goes into a graph, which is then instantiated. A program
// keeps the driver's functions in a variable, as does the CUDA runtime that is linked into a real one.
using Graph = uintptr_t;
struct GraphFunctions {
  int (*begin_capture)(uintptr_t stream, int mode);
  int (*end_capture)(uintptr_t stream, Graph* graph);
  int (*instantiate)(Graph* instance, Graph graph, uint64_t flags);
  int (*destroy)(Graph graph);
  int (*launch)(Graph instance, uintptr_t stream);
  int (*create_condition)(uint64_t* handle, Graph graph, void* context, unsigned turns, unsigned flags);
  int (*add_node)(void* made, Graph graph, const void* after, const void* edges, size_t count,
                  const void* node);
};
GraphFunctions look_up_graph_functions();
// Puts the graph's kernels into a loop of that many turns, or for one turn into a branch.
void make_conditional(const GraphFunctions& driver, Graph graph, unsigned turns);
inline Graph capture(const GraphFunctions& driver, const std::function<void()>& launches,
                     unsigned turns = 0) {
  // The runtime starts the driver before it passes on any call.
  device_count();
  Graph graph = 0, instance = 0;
  driver.begin_capture(default_stream, 0);
  launches();
  driver.end_capture(default_stream, &graph);
  if (turns > 0) make_conditional(driver, graph, turns);
  driver.instantiate(&instance, graph, 0);
  driver.destroy(graph);
  return instance;
}
void replay(const GraphFunctions& driver, Graph instance);
void copy_to_device(uint64_t bytes, Time duration, bool pinned);
// As cudaMemcpy to pageable memory, which returns when the copy and all work before it are done.
void copy_to_host(uint64_t bytes, Time duration);
void copy_to_peer(uint64_t bytes, Time duration);
void fill(uint64_t bytes, Time duration);
// On Blackwell's engine for that.
void decompress(uint64_t bytes, Time duration);
// Makes a graph of that one kernel, for the GPU to launch, and has the GPU launch it.
void launch_from_device(const GraphFunctions& driver, Kernel kernel);
// It stands for all that had been launched in a stream when it was recorded.
using Event = std::function<Time()>;
int record_event(Event* event, uintptr_t stream) __asm__("cuEventRecord");
int wait_for_event(uintptr_t stream, const Event* event) __asm__("cuStreamWaitEvent");
// What is launched in `stream` from now on waits for what has been launched in `other`. It is inline, so that
// the program itself calls the driver.
inline void stream_wait(Stream stream, Stream other) {
  Event event;
  record_event(&event, other == default_stream ? 0 : other);
  wait_for_event(stream == default_stream ? 0 : stream, &event);
}
void synchronize();
// For the simulated runtime: `body` is the call that has this callback id.
void runtime_call(uint32_t id, const std::function<void()>& body);
// A kernel, or the host, touches these bytes of managed memory, all of which are with the other.
void touch_pages(uint64_t address, uint64_t bytes, bool on_gpu);
extern "C" int cudaProfilerStart();
extern "C" int cudaProfilerStop();

// ---- For the simulated CUPTI

struct Work {
  enum class Kind {
    kernel,
    pinned_copy,
    pageable_copy,
    copy_to_host,
    peer_copy,
    fill,
    decompression,
    wait
  } kind = Kind::kernel;
  const char* name = nullptr;
  uint64_t bytes = 0;
  uint32_t device = 0, stream = 0, correlation = 0, graph = 0, node = 0;
  bool is_from_device = false, is_older_than_tracer = false, is_hidden_turn = false;
  // Zero until they are known, which may be before they have come.
  std::atomic<Time> start{}, end{};
};

struct Call {
  bool driver;  // else the runtime's
  uint32_t id;  // CUPTI's callback id
  uint32_t correlation;
  uint64_t start = 0, end = 0;  // on the tracer's clock
};

// One fault of unified memory, with the migration that serves it.
struct PageFault {
  bool on_gpu;
  uint32_t device;
  uint64_t address, bytes;
};

struct Tracer {
  virtual ~Tracer() = default;
  virtual uint64_t timestamp() = 0;
  virtual void launched(const std::shared_ptr<const Work>& work) = 0;
  virtual void called(const Call& call) = 0;
  virtual void call_back(const Call& call, bool enters) = 0;
  virtual void faulted(const PageFault& fault) = 0;

  std::atomic<bool> has_traced{false};  // kernels
};
void set_tracer(Tracer* tracer);

// Blocks for as long as another thread is stuck in one launch, or in one copy to the host.
void wait_for_blocked_call();

}  // namespace sim

// For Python's ctypes: opens that GPU, runs that many kernels on it, and waits for them.
extern "C" void sim_run_kernels(int device, int count);
// For the simulated NVML: what this process uses of the GPU with that ordinal.
extern "C" void sim_memory_use(int device, uint64_t* used, uint64_t* total);
// These are what tests/programs/sim_gpu.py calls. A name has to outlive its kernel.
extern "C" {
void sim_open(int device);
void sim_launch(const char* name, int microseconds);
void sim_copy(int to_host, int bytes, int microseconds);
void sim_synchronize();
void sim_push(const char* name);
void sim_pop();
}
#pragma GCC visibility pop
