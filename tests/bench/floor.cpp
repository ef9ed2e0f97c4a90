// The least that tracing with CUPTI can cost: kernels, copies and launches are recorded, and thrown away
// unread. For CUDA_INJECTION64_PATH. FLOOR may hold these words:
//
//   whole-graphs    a graph is one record
//   no-calls        no launch is recorded
//   driver-calls    only the driver's launch calls are
//   queued          each kernel's record says when it was launched
//   small-buffers   256 KB, not 8 MB
//   zeroed          CUPTI need not clear the buffers
//   device-buffers  the GPU's own buffers are 16 times as large
//   pinned          they are in the host's memory
//   one-buffer      all threads share a buffer
//   all-calls       every call of the runtime is recorded
//   own-clock       CUPTI keeps its own clock
#include <cstdlib>

#include "core/base/self.hpp"
#include "core/recording/ticks.hpp"
#include "core/vendor/cupti_library.hpp"
#include "core/vendor/vendor_library.hpp"

namespace {

using namespace gpu_profile;

bool is_chosen(const char* word) {
  return environment_variable("FLOOR").value_or("").find(word) != std::string::npos;
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  static const size_t chosen_size = is_chosen("small-buffers") ? 256 << 10 : 8 << 20;
  static const bool zeroed = is_chosen("zeroed");
  *size = chosen_size;
  *buffer = static_cast<uint8_t*>(zeroed ? std::calloc(*size, 1) : std::malloc(*size));
  *most_records = 0;
}

void drop_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                 size_t /*used*/) {
  std::free(buffer);
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  tell_user("the floor got CUPTI's error " + std::to_string(result));
  std::_Exit(1);
}

void trace_launches(const CuptiLibrary& cupti, CUpti_CallbackDomain domain, auto enable) {
  for (CUpti_CallbackId id = 1; id < 2048; ++id) {
    const char* name = nullptr;
    if (cupti.callback_name(domain, id, &name) == CUPTI_SUCCESS && name != nullptr &&
        std::string_view(name).find("Launch") != std::string_view::npos)
      enable(id, 1);
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int
InitializeInjection() {  // NOLINT(readability-identifier-naming)
  const CuptiLibrary cupti = load_cupti(CUDA_VERSION);
  const auto set = [&](CUpti_ActivityAttribute attribute, auto value) {
    size_t size = sizeof value;
    require(cupti.set_attribute(attribute, &size, &value));
  };
  if (is_chosen("zeroed")) set(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, uint8_t{1});
  if (is_chosen("device-buffers")) set(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, size_t{51'200'000});
  if (is_chosen("pinned")) set(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, uint8_t{1});
  if (is_chosen("one-buffer")) set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, uint8_t{0});
  choose_tick_source();
  if (!is_chosen("own-clock")) require(cupti.register_clock(ticks_now));
  require(cupti.register_buffers(lend_buffer, drop_buffer));
  if (decltype(&cuptiActivityEnableLatencyTimestamps) enable = nullptr; is_chosen("queued")) {
    VendorLibrary::load(cupti.path).value().bind("cuptiActivityEnableLatencyTimestamps", enable);
    require(enable(1));
  }
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET})
    require(cupti.enable(kind));
  if (is_chosen("whole-graphs")) require(cupti.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
  if (is_chosen("all-calls")) require(cupti.enable(CUPTI_ACTIVITY_KIND_RUNTIME));
  if (is_chosen("no-calls") || is_chosen("all-calls")) return 1;
  trace_launches(cupti, CUPTI_CB_DOMAIN_DRIVER_API, cupti.enable_driver_call);
  if (!is_chosen("driver-calls"))
    trace_launches(cupti, CUPTI_CB_DOMAIN_RUNTIME_API, cupti.enable_runtime_call);
  return 1;
}
