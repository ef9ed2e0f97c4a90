// The entry points of the simulated CUPTI, which is built as libcupti.so.13.
// SIM_CUPTI_REFUSE=N makes it refuse to enable anything, with the result code N;
// SIM_CUPTI_VERSION=N makes it claim that version; SIM_CUPTI_DROP=N, to have dropped N records;
// SIM_CUPTI_NO_PAGES=1 makes it refuse the counters of unified memory.
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "tests/sim/activity.hpp"

using sim::Activity;

namespace {

std::atomic<bool> subscribed{false};

uint32_t setting(const char* name, uint32_t if_unset) {
  const char* value = std::getenv(name);
  return value != nullptr ? static_cast<uint32_t>(std::stoi(value)) : if_unset;
}

}  // namespace

#define RUNTIME_CALL(name) \
  { {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name}, #name }
#define DRIVER_CALL(name) \
  { {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name}, #name }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = setting("SIM_CUPTI_VERSION", CUPTI_API_VERSION);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
              ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
          : result == CUPTI_ERROR_NOT_SUPPORTED ? "CUPTI_ERROR_NOT_SUPPORTED"
                                                : "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  static const std::map<std::pair<CUpti_CallbackDomain, uint32_t>, const char*> names{
      RUNTIME_CALL(cudaGetDevice_v3020),
      RUNTIME_CALL(cudaLaunchKernel_v7000),
      RUNTIME_CALL(cudaGraphLaunch_v10000),
      RUNTIME_CALL(cudaMemcpyAsync_v3020),
      RUNTIME_CALL(cudaMemsetAsync_v3020),
      RUNTIME_CALL(cudaStreamWaitEvent_v3020),
      RUNTIME_CALL(cudaProfilerStart_v4000),
      RUNTIME_CALL(cudaProfilerStop_v4000),
      RUNTIME_CALL(cudaDeviceSynchronize_v3020),
      RUNTIME_CALL(cudaMemcpy_v3020),
      RUNTIME_CALL(cudaMalloc_v3020),
      RUNTIME_CALL(cudaMallocManaged_v6000),
      RUNTIME_CALL(cudaFree_v3020),
      DRIVER_CALL(cuLaunchKernelEx)};
  const auto found = names.find({domain, id});
  if (found == names.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->second;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = static_cast<uint64_t>(sim::now().count());
  return CUPTI_SUCCESS;
}

// As the real one, it finds a default stream only in a context.
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t /*per_thread*/, uint32_t* id) {
  *id = stream == nullptr ? sim::default_stream : static_cast<uint32_t>(reinterpret_cast<uintptr_t>(stream));
  return stream == nullptr && context == nullptr ? CUPTI_ERROR_INVALID_STREAM : CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc /*callback*/, void* /*data*/) {
  sim::device_count();
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscribed);
  return subscribed.exchange(true) ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  subscribed = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  subscribed = false;
  Activity::instance().set_clock(nullptr);
  sim::set_tracer(nullptr);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, size_t* /*size*/,
                                      void* /*value*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType /*type*/) {
  return Activity::instance().has_kinds() ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  Activity::instance().set_buffer_callbacks(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  Activity::instance().set_clock(clock);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (const uint32_t refusal = setting("SIM_CUPTI_REFUSE", 0)) return static_cast<CUptiResult>(refusal);
  // The real one crashes in the next launch of a graph that is older than that.
  if (int devices = 0; kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && cuDeviceGetCount(&devices) == CUDA_SUCCESS)
    std::abort();
  if (int devices = 0;
      kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && cuDeviceGetCount(&devices) != CUDA_SUCCESS)
    return CUPTI_ERROR_NOT_READY;
  Activity::instance().set_kind(kind, true);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/,
                                                       uint32_t /*count*/) {
  return setting("SIM_CUPTI_NO_PAGES", 0) != 0 ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  Activity::instance().set_kind(kind, false);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  Activity::instance().set_call(false, id, enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  Activity::instance().set_call(true, id, enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  Activity::instance().flush((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next = *record == nullptr
                      ? buffer
                      : reinterpret_cast<uint8_t*>(*record) + Activity::record_size((*record)->kind);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  uint32_t kind = 0;
  std::memcpy(&kind, next, sizeof kind);
  if (kind >= CUPTI_ACTIVITY_KIND_COUNT || Activity::record_size(static_cast<CUpti_ActivityKind>(kind)) == 0)
    return CUPTI_ERROR_INVALID_KIND;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  static uint32_t pretended = setting("SIM_CUPTI_DROP", 0);
  *dropped = Activity::instance().take_dropped() + std::exchange(pretended, 0);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
