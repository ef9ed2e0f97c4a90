// Takes CUPTI out of the process after the last window. With every kind disabled, it would still slow
// each launch.
#include <utility>

#include "core/collector/cupti_broker.hpp"

namespace gpu_profile {

void CuptiBroker::detach() {
  const std::lock_guard lock(settings_mutex_);
  if (detaching_ || tracing_ || !lost_to_.empty() || !kinds_guest_had_.empty() ||
      cupti_.enable_domain == nullptr)
    return;
  flush(true);
  // This fails if another client has subscribed, which then keeps CUPTI.
  if (cupti_.subscribe(&own_subscription_, on_call_while_detaching, nullptr) != CUPTI_SUCCESS) return;
  detaching_ = true;
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_RUNTIME_API);
  cupti_.enable_domain(1, own_subscription_, CUPTI_CB_DOMAIN_DRIVER_API);
}

// CUPTI can be finalized only as one of the program's calls returns.
void CuptiBroker::on_call_while_detaching(void* /*unused*/, CUpti_CallbackDomain /*domain*/,
                                          CUpti_CallbackId /*id*/, const void* call) noexcept {
  static thread_local int depth = 0;
  CuptiBroker& broker = *instance_;
  const auto& data = *static_cast<const CUpti_CallbackData*>(call);
  if (data.callbackSite == CUPTI_API_ENTER) {
    ++depth;
    return;
  }
  // Not inside a runtime call, nor in one of our own thread's.
  if (depth == 0 || --depth > 0 || std::string_view(data.functionName).starts_with("cuDevice")) return;
  const std::unique_lock lock(broker.settings_mutex_, std::try_to_lock);
  if (!lock || broker.own_subscription_ == nullptr) return;
  broker.own_subscription_ = nullptr;
  broker.detached_ = true;
  broker.cupti_.finalize();
}

void CuptiBroker::cancel_detaching() {
  const std::lock_guard lock(settings_mutex_);
  if (own_subscription_ == nullptr) return;
  cupti_.unsubscribe(std::exchange(own_subscription_, nullptr));
  detaching_ = false;
}

}  // namespace gpu_profile
