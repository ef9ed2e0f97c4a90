// Takes CUPTI out of the process after the last window. With every kind disabled, it still slows each launch.
//
// That is done on the program's thread, as one of the runtime's synchronisations returns. Subscribing
// to CUPTI's callbacks to find such a moment crashes a busy program about one time in three.
#include <utility>

#include "core/collector/cupti_broker.hpp"
#include "core/collector/redirect.hpp"
#include "core/collector/vendor_library.hpp"

namespace gpu_profile {
namespace {

int (*real_device_synchronize)() = nullptr;
int (*real_stream_synchronize)(void*) = nullptr;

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
  if (std::exchange(detach_tried_, true) || tracing_ || !lost_to_.empty() || !kinds_guest_had_.empty() ||
      !find_synchronisations())
    return;
  flush(true);
  detaching_ = true;
  redirect_imports(
      std::array{Redirect(
                     "cudaDeviceSynchronize", +[] { return finalize_after(real_device_synchronize()); }),
                 Redirect(
                     "cudaStreamSynchronize",
                     +[](void* stream) { return finalize_after(real_stream_synchronize(stream)); })});
}

int CuptiBroker::finalize_after(int result) noexcept {
  CuptiBroker& broker = *instance_;
  if (broker.detached_ || !broker.detaching_) return result;
  const std::unique_lock lock(broker.settings_mutex_, std::try_to_lock);
  if (!lock || !broker.detaching_ || broker.guest_subscription_ != nullptr) return result;
  broker.cupti_.finalize();
  broker.detached_ = true;
  return result;
}

void CuptiBroker::cancel_detaching() {
  const std::lock_guard lock(settings_mutex_);
  if (!detached_) detaching_ = false;
}

}  // namespace gpu_profile
