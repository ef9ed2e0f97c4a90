#include "core/collector/sources/nccl/graph_hooks.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "core/collector/driver_calls.hpp"
#include "core/collector/sources/nccl/graph_captures.hpp"
#include "core/vendor/redirect.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

enum class GraphAct : uint8_t { begin, end, instantiate, update, launch, destroy_graph, destroy_instance };

// Every version of these functions takes at most six arguments, all in registers, and the handles first.
using GraphFunction = int(CudaHandle, CudaHandle, CudaHandle, CudaHandle, CudaHandle, CudaHandle);

constexpr auto graph_functions = std::to_array<std::pair<const char*, GraphAct>>({
    {"cuStreamBeginCapture_v2", GraphAct::begin},
    {"cuStreamBeginCapture_v2_ptsz", GraphAct::begin},
    {"cuStreamBeginCaptureToGraph", GraphAct::begin},
    {"cuStreamBeginCaptureToGraph_ptsz", GraphAct::begin},
    {"cuStreamEndCapture", GraphAct::end},
    {"cuStreamEndCapture_ptsz", GraphAct::end},
    {"cuGraphInstantiate_v2", GraphAct::instantiate},
    {"cuGraphInstantiateWithFlags", GraphAct::instantiate},
    {"cuGraphInstantiateWithParams", GraphAct::instantiate},
    {"cuGraphInstantiateWithParams_ptsz", GraphAct::instantiate},
    {"cuGraphExecUpdate", GraphAct::update},
    {"cuGraphExecUpdate_v2", GraphAct::update},
    {"cuGraphLaunch", GraphAct::launch},
    {"cuGraphLaunch_ptsz", GraphAct::launch},
    {"cuGraphDestroy", GraphAct::destroy_graph},
    {"cuGraphExecDestroy", GraphAct::destroy_instance},
});

std::array<GraphFunction*, graph_functions.size()> real_graph_functions;
std::atomic<int (*)(int*)> get_current_device{nullptr};

// A handle may be used again as soon as it is destroyed, and a launch may never return.
void before_graph_call(GraphAct act, CudaHandle first) {
  if (act == GraphAct::launch) instance_is_launched(first);
  if (act == GraphAct::destroy_graph) graph_is_destroyed(first);
  if (act == GraphAct::destroy_instance) instance_is_destroyed(first);
}

void after_graph_call(GraphAct act, CudaHandle first, CudaHandle second, bool succeeded) {
  const auto result_at = [](CudaHandle place) {
    return place != 0 ? *reinterpret_cast<CudaHandle*>(place) : 0;
  };
  if (act == GraphAct::end) capture_ends(first, succeeded ? result_at(second) : 0);
  if (!succeeded) return;
  if (act == GraphAct::begin) capture_begins(first, current_gpu());
  if (act == GraphAct::instantiate) graph_is_instantiated(result_at(first), second);
  if (act == GraphAct::update) graph_is_instantiated(first, second);
}

int call_graph_function(size_t slot, const std::array<CudaHandle, 6>& words) {
  const auto unless_out_of_memory = [](const auto& note) {
    try {
      note();
    } catch (const std::bad_alloc&) {
      // The graph stays unknown, and the program goes on.
    }
  };
  const GraphAct act = graph_functions[slot].second;
  unless_out_of_memory([&] { before_graph_call(act, words[0]); });
  const int result = std::apply(real_graph_functions[slot], words);
  unless_out_of_memory([&] { after_graph_call(act, words[0], words[1], result == 0); });
  return result;
}

template <size_t slot>
int graph_hook(CudaHandle a, CudaHandle b, CudaHandle c, CudaHandle d, CudaHandle e, CudaHandle f) {
  return call_graph_function(slot, {a, b, c, d, e, f});
}

template <size_t... slots>
constexpr std::array<GraphFunction*, sizeof...(slots)> graph_hooks_for(
    std::index_sequence<slots...> /*all*/) {
  return {graph_hook<slots>...};
}
constexpr auto graph_hooks = graph_hooks_for(std::make_index_sequence<graph_functions.size()>());

void hook_driver_imports() {
  const std::optional<VendorLibrary> driver = mapped_driver();
  int (*get_device)(int*) = nullptr;
  if (!driver || !driver->bind("cuCtxGetDevice", get_device)) return;
  get_current_device = get_device;
  // Our hook would bypass the wrapper. With only the other hooks, a capture might begin and never end.
  if (std::ranges::any_of(graph_functions, [&](const auto& one) { return is_wrapped(one.first, *driver); }))
    return;
  std::vector<Redirect> imports;
  for (size_t slot = 0; slot < graph_hooks.size(); ++slot) {
    const char* symbol = graph_functions[slot].first;
    if (driver->bind(symbol, real_graph_functions[slot])) imports.emplace_back(symbol, graph_hooks[slot]);
  }
  redirect_imports(imports);
}

// The runtime has them from cuGetProcAddress, which gives the addresses that the driver exports.
void hook_runtime_pointers() {
  std::vector<std::pair<void*, void*>> pointers;
  for (size_t slot = 0; slot < graph_hooks.size(); ++slot) {
    if (real_graph_functions[slot] != nullptr)
      pointers.emplace_back(reinterpret_cast<void*>(real_graph_functions[slot]),
                            reinterpret_cast<void*>(graph_hooks[slot]));
  }
  redirect_runtime_pointers(pointers);
}

}  // namespace

void hook_cuda_graphs(NcclMoment moment) {
  // Other threads wait, since they may be about to capture.
  static std::once_flag of_imports;
  static std::array<std::once_flag, 2> of_pointers;
  std::call_once(of_imports, hook_driver_imports);
  std::call_once(of_pointers[static_cast<size_t>(moment)], hook_runtime_pointers);
}

uint32_t current_gpu() {
  int device = 0;
  const auto get_device = get_current_device.load();
  return get_device != nullptr && get_device(&device) == 0 ? static_cast<uint32_t>(device) + 1 : 0;
}

}  // namespace gpu_profile
