#include "core/collector/sources/nccl/graph_hooks.hpp"

#include <atomic>
#include <tuple>

#include "core/collector/driver_calls.hpp"
#include "core/collector/sources/nccl/graph_captures.hpp"

namespace gpu_profile {
namespace {

enum class GraphAct : uint8_t { begin, end, instantiate, update, launch, destroy_graph, destroy_instance };

// Every version of these functions takes the handles first.
struct GraphFunction {
  const char* name;
  GraphAct act;
};

constexpr auto graph_functions = std::to_array<GraphFunction>({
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

int call_graph_function(const GraphFunction& function, DriverFunction* real, const DriverWords& words) {
  const auto unless_out_of_memory = [](const auto& note) {
    try {
      note();
    } catch (const std::bad_alloc&) {
      // The graph stays unknown, and the program goes on.
    }
  };
  const GraphAct act = function.act;
  unless_out_of_memory([&] { before_graph_call(act, words[0]); });
  const int result = std::apply(real, words);
  unless_out_of_memory([&] { after_graph_call(act, words[0], words[1], result == driver_success); });
  return result;
}

}  // namespace

void hook_cuda_graphs() {
  add_driver_hooks<graph_functions, call_graph_function>();
}

uint32_t current_gpu() {
  const std::optional<uint32_t> device = current_device();
  return device ? *device + 1 : 0;
}

}  // namespace gpu_profile
