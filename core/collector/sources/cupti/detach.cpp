#include "core/collector/sources/cupti/detach.hpp"

#include <atomic>
#include <thread>

#include "core/collector/driver_calls.hpp"

namespace gpu_profile {
namespace {

std::atomic<bool> wants_detaching{false};
std::atomic<int> threads_detaching{0};
std::atomic<CUptiResult> detaching_result{CUPTI_ERROR_NOT_READY};

// CUPTI's manual asks for this: each thread that returns from a call of CUDA meanwhile takes part.
void CUPTIAPI detach_on_return(void* library, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                               const void* call) {
  if (static_cast<const CUpti_CallbackData*>(call)->callbackSite != CUPTI_API_EXIT) return;
  ++threads_detaching;
  if (wants_detaching && static_cast<const CuptiLibrary*>(library)->finalize() == CUPTI_SUCCESS)
    detaching_result = CUPTI_SUCCESS;
  --threads_detaching;
}

}  // namespace

CUptiResult detach_cupti(const CuptiLibrary& cupti) {
  decltype(&cuCtxGetCurrent) any_call = nullptr;
  const std::optional<VendorLibrary> driver = mapped_driver();
  if (!driver || !driver->bind("cuCtxGetCurrent", any_call)) return CUPTI_ERROR_NOT_INITIALIZED;
  CUpti_SubscriberHandle handle = nullptr;
  CUptiResult result = cupti.subscribe(&handle, detach_on_return, const_cast<CuptiLibrary*>(&cupti));
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    if (result == CUPTI_SUCCESS) result = cupti.enable_domain(1, handle, domain);
  }
  if (result != CUPTI_SUCCESS) return result;
  wants_detaching = true;
  CUcontext context = nullptr;
  any_call(&context);
  wants_detaching = false;
  while (threads_detaching > 0) std::this_thread::yield();
  return detaching_result;
}

}  // namespace gpu_profile
