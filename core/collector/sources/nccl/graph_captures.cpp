#include "core/collector/sources/nccl/graph_captures.hpp"

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/collector/registration_mutex.hpp"
#include "core/collector/sources/nccl/graph_hooks.hpp"
#include "core/collector/sources/nvtx/nvtx_handlers.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"

namespace gpu_profile {
namespace {

struct CapturedCall {
  std::string name;
  NcclArguments arguments;
  CallCounts counts;
};
using CapturedCalls = std::shared_ptr<const std::vector<CapturedCall>>;

struct OpenCapture {
  CudaHandle stream = 0;
  std::thread::id thread;
  uint32_t gpu = 0;
  uint32_t number = 0;
  uint32_t groups = 0, group_depth = 0;
  bool is_certain = true;  // no call could have been that of another capture
  std::vector<CapturedCall> calls{};
};

// It is guarded by registration_mutex, and never freed.
struct Captures {
  uint32_t count = 0;
  std::vector<OpenCapture> open;
  std::map<CudaHandle, CapturedCalls> graphs, instances;  // only those with calls
};

Captures& captures() {
  static auto& all = *new Captures;
  return all;
}

// These spare a program without such graphs the lock.
std::atomic<bool> is_capturing{false}, has_captured_calls{false};

// NCCL does not tell a call's stream. So a call belongs to the capture that its thread began, or else it may
// belong to those of its GPU.
std::vector<OpenCapture*> captures_of_caller(uint32_t gpu) {
  std::vector<OpenCapture*> of_thread, of_gpu;
  for (OpenCapture& capture : captures().open) {
    if (capture.thread == std::this_thread::get_id()) of_thread.push_back(&capture);
    if (capture.gpu == gpu) of_gpu.push_back(&capture);
  }
  return of_thread.empty() ? of_gpu : of_thread;
}

// Any other thread may as well be making eager calls beside the capture.
bool is_in_doubt(const std::vector<OpenCapture*>& found) {
  return !found.empty() && found[0]->thread != std::this_thread::get_id() &&
         (found.size() > 1 || !is_autograd_thread());
}

}  // namespace

void capture_begins(CudaHandle stream, uint32_t gpu) {
  const std::lock_guard lock(registration_mutex());
  captures().open.push_back({stream, std::this_thread::get_id(), gpu, ++captures().count});
  is_capturing = true;
}

void capture_ends(CudaHandle stream, CudaHandle graph) {
  const std::lock_guard lock(registration_mutex());
  std::vector<OpenCapture>& open = captures().open;
  // Each thread's default stream has the same handle.
  auto ended = std::ranges::find_if(open, [&](const OpenCapture& one) {
    return one.stream == stream && one.thread == std::this_thread::get_id();
  });
  if (ended == open.end()) ended = std::ranges::find(open, stream, &OpenCapture::stream);
  if (ended == open.end()) return;
  OpenCapture capture = std::move(*ended);
  open.erase(ended);
  is_capturing = !open.empty();
  captures().graphs.erase(graph);
  if (graph == 0 || capture.calls.empty() || !capture.is_certain) return;
  captures().graphs[graph] = std::make_shared<const std::vector<CapturedCall>>(std::move(capture.calls));
  has_captured_calls = true;
}

void graph_is_instantiated(CudaHandle instance, CudaHandle graph) {
  if (!has_captured_calls) return;
  const std::lock_guard lock(registration_mutex());
  captures().instances.erase(instance);
  if (const auto known = captures().graphs.find(graph); known != captures().graphs.end())
    captures().instances[instance] = known->second;
}

void graph_is_destroyed(CudaHandle graph) {
  if (!has_captured_calls) return;
  const std::lock_guard lock(registration_mutex());
  captures().graphs.erase(graph);
}

void instance_is_destroyed(CudaHandle instance) {
  if (!has_captured_calls) return;
  const std::lock_guard lock(registration_mutex());
  captures().instances.erase(instance);
}

void instance_is_launched(CudaHandle instance) {
  if (!has_captured_calls) return;
  std::unique_lock lock(registration_mutex());
  const auto known = captures().instances.find(instance);
  if (known == captures().instances.end()) return;
  const CapturedCalls calls = known->second;
  lock.unlock();
  const Ticks time = ticks_now();
  for (const CapturedCall& call : *calls) {
    NcclArguments arguments = call.arguments;
    call.counts.enter(call.name, arguments);
    record_replayed_call(time, call.name, arguments);
  }
}

void capture_nccl_range(std::string_view name) {
  if (!is_capturing || !name.starts_with("ncclGroup")) return;
  const uint32_t gpu = current_gpu();
  const std::lock_guard lock(registration_mutex());
  const std::vector<OpenCapture*> found = captures_of_caller(gpu);
  if (is_in_doubt(found)) return;
  for (OpenCapture* capture : found) {
    if (name == "ncclGroupStart" && capture->group_depth++ == 0) ++capture->groups;
    if (name == "ncclGroupEnd" && capture->group_depth > 0) --capture->group_depth;
  }
}

bool capture_nccl_call(std::string_view name, const NcclArguments& call, const CallCounts& counts) {
  if (!is_capturing) return false;
  const std::lock_guard lock(registration_mutex());
  const std::vector<OpenCapture*> found = captures_of_caller(call.gpu);
  if (is_in_doubt(found)) {
    counts.lose_count();
    return false;
  }
  if (found.size() != 1) {
    for (OpenCapture* capture : found) capture->is_certain = false;
    return !found.empty();
  }
  OpenCapture& capture = *found[0];
  if (capture.group_depth == 0) ++capture.groups;
  capture.calls.push_back({std::string(name), call, counts});
  capture.calls.back().arguments.capture = capture.number;
  capture.calls.back().arguments.group = capture.groups;
  return true;
}

}  // namespace gpu_profile
