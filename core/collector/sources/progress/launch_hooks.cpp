#include "core/collector/sources/progress/launch_hooks.hpp"

#include <bit>
#include <cerrno>
#include <tuple>

#include "core/collector/driver_calls.hpp"
#include "core/collector/sources/cupti/cupti_source.hpp"
#include "core/collector/sources/progress/step_events.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"

namespace gpu_profile {
namespace {

// The driver is asked for the GPU of a thread's first few launches, and then of one in so many. That is a
// prime, so that it does not keep in step with a loop over GPUs.
constexpr uint64_t launches_always_located = 64, launches_per_location = 1021;
// An asynchronous copy that takes more ticks than this has waited, as one to pageable memory does. It is 40
// to 100 us.
constexpr Ticks longest_asynchronous_copy = 100'000;

struct LaunchFunction {
  const char* name;
  bool is_graph = false;  // its first argument is then the graph
};

constexpr auto launch_functions = std::to_array<LaunchFunction>({
    {"cuLaunchKernel"},
    {"cuLaunchKernel_ptsz"},
    {"cuLaunchKernelEx"},
    {"cuLaunchKernelEx_ptsz"},
    {"cuLaunchCooperativeKernel"},
    {"cuLaunchCooperativeKernel_ptsz"},
    {"cuGraphLaunch", true},
    {"cuGraphLaunch_ptsz", true},
});

struct WaitFunction {
  const char* name;
  bool is_asynchronous = false;
};

constexpr auto wait_functions = std::to_array<WaitFunction>({
    {"cuStreamSynchronize"},
    {"cuStreamSynchronize_ptsz"},
    {"cuCtxSynchronize"},
    {"cuCtxSynchronize_v2"},
    {"cuEventSynchronize"},
    {"cuMemcpy"},
    {"cuMemcpy_ptds"},
    {"cuMemcpyDtoH_v2"},
    {"cuMemcpyDtoH_v2_ptds"},
    {"cuMemcpy2D_v2"},
    {"cuMemcpy2D_v2_ptds"},
    {"cuMemcpy2DUnaligned_v2"},
    {"cuMemcpy2DUnaligned_v2_ptds"},
    {"cuMemcpy3D_v2"},
    {"cuMemcpy3D_v2_ptds"},
    {"cuMemcpyAsync", true},
    {"cuMemcpyAsync_ptsz", true},
    {"cuMemcpyDtoHAsync_v2", true},
    {"cuMemcpyDtoHAsync_v2_ptsz", true},
    {"cuMemcpy2DAsync_v2", true},
    {"cuMemcpy2DAsync_v2_ptsz", true},
    {"cuMemcpy3DAsync_v2", true},
    {"cuMemcpy3DAsync_v2_ptsz", true},
    {"cuMemcpyBatchAsync", true},
    {"cuMemcpyBatchAsync_ptsz", true},
    {"cuMemcpyBatchAsync_v2", true},
    {"cuMemcpyBatchAsync_v2_ptsz", true},
    {"cuMemcpy3DBatchAsync", true},
    {"cuMemcpy3DBatchAsync_ptsz", true},
    {"cuMemcpy3DBatchAsync_v2", true},
    {"cuMemcpy3DBatchAsync_v2_ptsz", true},
    {"cuMemcpyWithAttributesAsync", true},
    {"cuMemcpyWithAttributesAsync_ptsz", true},
    {"cuMemcpy3DWithAttributesAsync", true},
    {"cuMemcpy3DWithAttributesAsync_ptsz", true},
});

std::atomic<Ticks> first_launch_ticks{0};
std::atomic<uint64_t> launched_devices{0};  // a bit for each ordinal
std::atomic<uint64_t> graphs_launched{0}, graphs_awaited{0}, most_graphs_awaited{0};

// While CUPTI traces it tells the GPU itself, and would record our call.
[[gnu::noinline]] void locate_launch() {
  if (Ticks none = 0; first_launch_ticks.load() == none)
    first_launch_ticks.compare_exchange_strong(none, ticks_now());
  const int callers_errno = errno;
  const std::optional<uint32_t> device = is_cupti_tracing() ? std::nullopt : current_device();
  if (device && *device < std::numeric_limits<uint64_t>::digits) launched_devices |= uint64_t{1} << *device;
  errno = callers_errno;
}

[[gnu::always_inline]] inline int call_launch_function(const LaunchFunction& function, DriverFunction* real,
                                                       const DriverWords& words) {
  ThreadTally& tally = own_tally();
  const uint64_t before = tally.launches.get();
  if (before < launches_always_located || before % launches_per_location == 0) [[unlikely]]
    locate_launch();
  tally.launches.set(before + 1);
  tally.is_launching.set(1);
  const int result = std::apply(real, words);
  tally.is_launching.set(0);
  if (function.is_graph) {
    graphs_launched.fetch_add(1, std::memory_order_relaxed);
    note_graph_launch(words[0]);
  }
  return result;
}

void note_graphs_awaited(uint64_t launched) {
  const uint64_t before = graphs_awaited.load(std::memory_order_relaxed);
  if (launched <= before) return;
  graphs_awaited.store(launched, std::memory_order_relaxed);
  if (launched - before > most_graphs_awaited.load(std::memory_order_relaxed))
    most_graphs_awaited.store(launched - before, std::memory_order_relaxed);
}

int call_wait_function(const WaitFunction& function, DriverFunction* real, const DriverWords& words) {
  ThreadTally& tally = own_tally();
  const uint64_t graphs = graphs_launched.load(std::memory_order_relaxed);
  const Ticks start = ticks_now();
  tally.waits_since.set(start);
  const int result = std::apply(real, words);
  const Ticks length = std::max(ticks_now(), start) - start;
  tally.waits_since.set(0);
  tally.other_progress.add(1);
  if (function.is_asynchronous && length <= longest_asynchronous_copy) return result;
  tally.waited.add(length);
  note_graphs_awaited(graphs);
  return result;
}

}  // namespace

bool hook_launches_and_waits() {
  add_driver_hooks<wait_functions, call_wait_function>();
  return add_driver_hooks<launch_functions, call_launch_function>();
}

std::optional<Ticks> first_launch() {
  const Ticks ticks = first_launch_ticks;
  return ticks != 0 ? std::optional(ticks) : std::nullopt;
}

std::vector<uint32_t> launched_ordinals() {
  std::vector<uint32_t> ordinals;
  for (uint64_t left = launched_devices; left != 0; left &= left - 1)
    ordinals.push_back(static_cast<uint32_t>(std::countr_zero(left)));
  return ordinals;
}

QueuedGraphs queued_graphs() {
  const uint64_t awaited = graphs_awaited;
  return {graphs_launched - awaited, most_graphs_awaited};
}

}  // namespace gpu_profile
