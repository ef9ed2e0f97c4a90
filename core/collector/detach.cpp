// Takes CUPTI out of the process after the last window. With every kind disabled, it still slows each launch.
//
// Finalizing CUPTI crashes a program that has another thread inside CUDA at that moment, or that goes on
// to launch a graph. So the program's calls are watched for a while first, and either habit calls it off.
#include <utility>

#include "core/collector/cupti_broker.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

constexpr Time watching_time = 300ms;
constexpr Time longest_watch = 30s;

std::atomic<int> threads_in_cuda{0};
std::atomic<bool> is_unsafe{false};
std::atomic<Time> watched_since{never};

}  // namespace

void CuptiBroker::detach() {
  const std::lock_guard lock(settings_mutex_);
  if (watched_since.load() != never) {
    if (is_unsafe || monotonic_now() > watched_since.load() + longest_watch) cancel_detaching();
    return;
  }
  watched_since = monotonic_now();
  if (tracing_ || !lost_to_.empty() || !kinds_guest_had_.empty() || cupti_.enable_domain == nullptr) return;
  flush(true);
  // This fails if another client has subscribed, which then keeps CUPTI.
  if (cupti_.subscribe(&own_subscription_, on_call_while_detaching, nullptr) != CUPTI_SUCCESS) return;
  detaching_ = true;
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_RUNTIME_API);
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_DRIVER_API);
}

void CuptiBroker::on_call_while_detaching(void* /*unused*/, CUpti_CallbackDomain /*domain*/,
                                          CUpti_CallbackId /*id*/, const void* call) noexcept {
  static thread_local int depth = 0;
  const auto& data = *static_cast<const CUpti_CallbackData*>(call);
  const std::string_view name = data.functionName;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if ((depth++ == 0 && threads_in_cuda++ > 0) || has_any(name, {"GraphLaunch", "BeginCapture"}))
      is_unsafe = true;
    return;
  }
  if (depth == 0 || --depth > 0) return;
  // As a call returns that has waited for the GPU, so that no traced work is under way.
  if (--threads_in_cuda > 0 || is_unsafe ||
      !has_any(name, {"DeviceSynchronize", "StreamSynchronize", "CtxSynchronize"}) ||
      monotonic_now() < watched_since.load() + watching_time) {
    return;
  }
  CuptiBroker& broker = *instance_;
  const std::unique_lock lock(broker.settings_mutex_, std::try_to_lock);
  if (!lock || broker.own_subscription_ == nullptr) return;
  broker.cupti_.unsubscribe(std::exchange(broker.own_subscription_, nullptr));
  broker.cupti_.finalize();
  broker.detached_ = true;
}

void CuptiBroker::cancel_detaching() {
  const std::lock_guard lock(settings_mutex_);
  if (own_subscription_ == nullptr) return;
  cupti_.unsubscribe(std::exchange(own_subscription_, nullptr));
  detaching_ = false;
}

}  // namespace gpu_profile
