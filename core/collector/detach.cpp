// Takes CUPTI out of the process after the last window. With every kind disabled, it still slows each launch.
//
// Finalizing CUPTI crashes a program that has another thread inside CUDA at that moment, or that goes on
// to launch a graph. So the program's calls are watched for a while first, and either habit calls it off.
// From one of CUPTI's own callbacks it crashes too, one time in three, so it is done as one of the
// runtime's synchronisations returns, when no work is under way either.
#include <utility>

#include "core/collector/cupti_broker.hpp"
#include "core/collector/redirect.hpp"
#include "core/collector/vendor_library.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

constexpr Time watching_time = 300ms;
constexpr Time longest_watch = 30s;

std::atomic<int> threads_in_cuda{0};
std::atomic<bool> is_unsafe{false};
std::atomic<Time> watched_since{never};
int (*real_device_synchronize)() = nullptr;
int (*real_stream_synchronize)(void*) = nullptr;

void CUPTIAPI watch_call(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                         const void* call) noexcept {
  static thread_local int depth = 0;
  const auto& data = *static_cast<const CUpti_CallbackData*>(call);
  if (data.callbackSite == CUPTI_API_ENTER) {
    const bool has_graph =
        data.functionName != nullptr && has_any(data.functionName, {"GraphLaunch", "BeginCapture"});
    if ((depth++ == 0 && threads_in_cuda++ > 0) || has_graph) is_unsafe = true;
  } else if (depth > 0 && --depth == 0) {
    --threads_in_cuda;
  }
}

// False for a program that has the runtime linked into it.
bool find_synchronisations() {
  for (const char* name : {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}) {
    if (const auto runtime = VendorLibrary::find_mapped(name))
      return runtime->bind("cudaDeviceSynchronize", real_device_synchronize) &&
             runtime->bind("cudaStreamSynchronize", real_stream_synchronize);
  }
  return false;
}

}  // namespace

void CuptiBroker::detach() {
  const std::lock_guard lock(settings_mutex_);
  if (watched_since.load() != never) {
    if (is_unsafe || monotonic_now() > watched_since.load() + longest_watch) cancel_detaching();
    return;
  }
  watched_since = monotonic_now();
  if (tracing_ || !lost_to_.empty() || !kinds_guest_had_.empty() || cupti_.enable_domain == nullptr ||
      !find_synchronisations())
    return;
  flush(true);
  // This fails if another client has subscribed, which then keeps CUPTI.
  if (cupti_.subscribe(&own_subscription_, watch_call, nullptr) != CUPTI_SUCCESS) return;
  detaching_ = true;
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_RUNTIME_API);
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_DRIVER_API);
  redirect_imports(
      std::array{Redirect(
                     "cudaDeviceSynchronize", +[] { return finalize_if_safe(real_device_synchronize()); }),
                 Redirect(
                     "cudaStreamSynchronize",
                     +[](void* stream) { return finalize_if_safe(real_stream_synchronize(stream)); })});
}

int CuptiBroker::finalize_if_safe(int result) noexcept {
  CuptiBroker& broker = *instance_;
  if (broker.detached_ || is_unsafe || threads_in_cuda > 0 ||
      monotonic_now() < watched_since.load() + watching_time)
    return result;
  const std::unique_lock lock(broker.settings_mutex_, std::try_to_lock);
  if (!lock || broker.own_subscription_ == nullptr) return result;
  broker.cupti_.unsubscribe(std::exchange(broker.own_subscription_, nullptr));
  broker.cupti_.finalize();
  broker.detached_ = true;
  return result;
}

void CuptiBroker::cancel_detaching() {
  const std::lock_guard lock(settings_mutex_);
  if (own_subscription_ == nullptr) return;
  cupti_.unsubscribe(std::exchange(own_subscription_, nullptr));
  detaching_ = false;
}

}  // namespace gpu_profile
