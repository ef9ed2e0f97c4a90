// The simulated driver's CUDA graphs.
#include <cuda.h>
#include <cupti_callbacks.h>
#include <cupti_runtime_cbid.h>

#include <vector>

#include "tests/sim/driver.hpp"

namespace sim {
namespace {

struct Node {
  const char* name;
  std::function<EndGivenStart()> prepare;
};
struct CapturedGraph {
  uint32_t id = 0;
  std::vector<Node> nodes{};
  uint64_t turns = 1;
  bool is_older_than_tracer = false, is_older_than_tracing = false;
};
// That of launch_graph, whose nodes have no numbers.
constexpr uint32_t first_graph = 1;
std::atomic<uint32_t> last_graph{first_graph};
// Of the default stream, on any thread.
std::atomic<CapturedGraph*> capturing = nullptr;
thread_local uint32_t replay_correlation = 0;

CapturedGraph& graph_of(Graph handle) {
  return *reinterpret_cast<CapturedGraph*>(handle);
}

}  // namespace

bool is_captured(Stream stream) {
  return capturing != nullptr && stream == default_stream;
}

void capture_kernel(const char* name, const std::function<EndGivenStart()>& prepare) {
  capturing.load()->nodes.push_back({name, prepare});
}

#pragma GCC visibility push(default)
// cuda.h declares these symbols with types of its own.
int is_capturing(uintptr_t stream, int* status) __asm__("cuStreamIsCapturing");
int begin_capture(uintptr_t stream, int mode) __asm__("cuStreamBeginCapture_v2");
int end_capture(uintptr_t stream, Graph* graph) __asm__("cuStreamEndCapture");
int instantiate_graph(Graph* instance, Graph graph, uint64_t flags) __asm__("cuGraphInstantiateWithFlags");
int destroy_graph(Graph graph) __asm__("cuGraphDestroy");
int launch_instance(Graph instance, uintptr_t stream) __asm__("cuGraphLaunch");
int create_condition(uint64_t* handle, Graph graph, void*, unsigned turns,
                     unsigned) __asm__("cuGraphConditionalHandleCreate");
int add_node(void*, Graph graph, const void*, const void*, size_t,
             const void* node) __asm__("cuGraphAddNode_v2");

int is_capturing(uintptr_t stream, int* status) {
  *status = is_captured(stream_of(stream)) ? 1 : 0;
  return 0;
}

int begin_capture(uintptr_t /*stream*/, int /*mode*/) {
  capturing = new CapturedGraph{++last_graph};
  return 0;
}

int end_capture(uintptr_t /*stream*/, Graph* graph) {
  *graph = reinterpret_cast<Graph>(capturing.exchange(nullptr));
  return 0;
}

int create_condition(uint64_t* handle, Graph /*graph*/, void* /*context*/, unsigned turns,
                     unsigned /*flags*/) {
  *handle = turns;
  return 0;
}

// The whole graph becomes the body of the conditional node.
int add_node(void* /*made*/, Graph graph, const void* /*after*/, const void* /*edges*/, size_t /*count*/,
             const void* node) {
  graph_of(graph).turns = static_cast<const CUgraphNodeParams*>(node)->conditional.handle;
  return 0;
}

int instantiate_graph(Graph* instance, Graph graph, uint64_t /*flags*/) {
  const Tracer* tracer = attached_tracer();
  *instance =
      reinterpret_cast<Graph>(new CapturedGraph{++last_graph, graph_of(graph).nodes, graph_of(graph).turns,
                                                tracer == nullptr, tracer == nullptr || !tracer->has_traced});
  return 0;
}

int destroy_graph(Graph graph) {
  delete &graph_of(graph);
  return 0;
}

int launch_instance(Graph instance, uintptr_t /*stream*/) {
  const CapturedGraph& graph = graph_of(instance);
  for (uint64_t turn = 1; turn <= graph.turns; ++turn) {
    for (uint32_t index = 0; const Node& node : graph.nodes) {
      const auto work = new_work(Work::Kind::kernel, default_stream, replay_correlation);
      work->name = node.name;
      work->graph = graph.id;
      work->node = graph.id == first_graph ? 0 : index++;
      work->is_older_than_tracer = graph.is_older_than_tracer;
      work->is_hidden_turn = graph.is_older_than_tracing && turn < graph.turns;
      submit(work, node.prepare());
    }
  }
  return 0;
}
#pragma GCC visibility pop

GraphFunctions look_up_graph_functions() {
  return {begin_capture,   end_capture,      instantiate_graph, destroy_graph,
          launch_instance, create_condition, add_node};
}

void make_conditional(const GraphFunctions& driver, Graph graph, unsigned turns) {
  CUgraphNodeParams node{};
  uint64_t handle = 0;
  driver.create_condition(&handle, graph, nullptr, turns, 0);
  node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  node.conditional.handle = handle;
  node.conditional.type = turns > 1 ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF;
  driver.add_node(nullptr, graph, nullptr, nullptr, 0, &node);
}

void launch_graph(std::span<const Kernel> nodes) {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000, [&](uint32_t correlation) {
    thread_local CapturedGraph graph{first_graph};
    graph.nodes.clear();
    for (const Kernel& node : nodes)
      graph.nodes.push_back({node.name, [=] { return lasting(node.duration); }});
    replay_correlation = correlation;
    have_driver_launch(reinterpret_cast<Graph>(&graph));
  });
}

void replay(const GraphFunctions& driver, Graph instance) {
  api_call(false, CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000, [&](uint32_t correlation) {
    replay_correlation = correlation;
    driver.launch(instance, default_stream);
  });
}

void launch_from_device(const GraphFunctions& driver, Kernel kernel) {
  CapturedGraph graph{};
  Graph instance = 0;
  if (CUdevice device = 0; cuCtxGetDevice(&device) != CUDA_SUCCESS) set_device(0);
  driver.instantiate(&instance, reinterpret_cast<Graph>(&graph), CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
  const auto work = new_work(Work::Kind::kernel, default_stream, 0);
  work->name = kernel.name;
  work->graph = graph_of(instance).id;
  work->is_from_device = true;
  driver.destroy(instance);
  submit(work, lasting(kernel.duration));
}

}  // namespace sim
