#include "core/collector/sources/cupti/device_graphs.hpp"

#include <cuda.h>

#include <atomic>
#include <tuple>

#include "core/collector/driver_calls.hpp"

namespace gpu_profile {
namespace {

// What its third argument is.
enum class Third : uint8_t { other, flags, parameters };

struct InstantiateFunction {
  const char* name;
  Third third;
};

constexpr auto instantiate_functions = std::to_array<InstantiateFunction>({
    {"cuGraphInstantiate_v2", Third::other},
    {"cuGraphInstantiateWithFlags", Third::flags},
    {"cuGraphInstantiateWithParams", Third::parameters},
    {"cuGraphInstantiateWithParams_ptsz", Third::parameters},
});

struct AddNodeFunction {
  const char* name;
  size_t parameters;  // which argument they are
};

constexpr auto add_node_functions =
    std::to_array<AddNodeFunction>({{"cuGraphAddNode", 4}, {"cuGraphAddNode_v2", 5}});

std::atomic<bool> graph_was_made{false}, device_graph_was_made{false};
std::atomic<bool> loop_was_added{false}, looping_graph_was_made{false};

int call_add_node_function(const AddNodeFunction& function, DriverFunction* real, const DriverWords& words) {
  const int result = std::apply(real, words);
  if (result != driver_success) return result;
  const auto& node = *reinterpret_cast<const CUgraphNodeParams*>(words[function.parameters]);
  if (node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL && node.conditional.type == CU_GRAPH_COND_TYPE_WHILE)
    loop_was_added = true;
  return result;
}

int call_instantiate_function(const InstantiateFunction& function, DriverFunction* real,
                              const DriverWords& words) {
  const int result = std::apply(real, words);
  if (result != driver_success) return result;
  graph_was_made = true;
  if (loop_was_added) looping_graph_was_made = true;
  if (function.third == Third::other) return result;
  const uint64_t flags = function.third == Third::parameters
                             ? reinterpret_cast<const CUDA_GRAPH_INSTANTIATE_PARAMS*>(words[2])->flags
                             : words[2];
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) device_graph_was_made = true;
  return result;
}

}  // namespace

void look_out_for_device_graphs() {
  add_driver_hooks<instantiate_functions, call_instantiate_function>();
  add_driver_hooks<add_node_functions, call_add_node_function>();
}

bool has_graphs() {
  return graph_was_made;
}

bool has_looping_graphs() {
  return looping_graph_was_made;
}

bool has_device_graphs() {
  return device_graph_was_made;
}

}  // namespace gpu_profile
