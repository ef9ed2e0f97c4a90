#include "core/collector/device_watch.hpp"

#include <algorithm>
#include <cstdio>

#include "core/collector/vendor_library.hpp"
#include "core/os/descriptor.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

using recording::Device;
using recording::DeviceUse;

// As nvidia-smi writes it.
std::string format_uuid(const CUuuid& uuid) {
  std::string text = "GPU";
  for (size_t at = 0; at < sizeof uuid.bytes; ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    std::array<char, 3> digits{};
    std::snprintf(digits.data(), digits.size(), "%02x", static_cast<unsigned char>(uuid.bytes[at]));
    text += digits.data();
  }
  return text;
}

}  // namespace

DeviceWatch::DeviceWatch() {
  const auto driver = VendorLibrary::find_mapped("libcuda.so.1");
  CUresult (*get_version)(int*) = nullptr;
  // The second version of the UUID call tells MIG instances apart.
  const bool complete =
      driver && driver->bind("cuDriverGetVersion", get_version) &&
      (driver->bind("cuDeviceGetUuid_v2", get_uuid_) || driver->bind("cuDeviceGetUuid", get_uuid_)) &&
      driver->bind("cuDeviceGetPCIBusId", get_pci_) && driver->bind("cuDeviceGetName", get_name_) &&
      driver->bind("cuDevicePrimaryCtxGetState", get_context_state_) &&
      driver->bind("cuDeviceGetCount", get_count_);
  if (complete) get_version(&driver_version_);
}

std::vector<Device> DeviceWatch::update(const std::vector<uint32_t>& worked_ordinals) {
  const size_t known = devices_.size();
  int count = 0;
  if (!driver_ready_ && get_count_ != nullptr) driver_ready_ = get_count_(&count) == CUDA_SUCCESS;
  auto needed = static_cast<uint32_t>(count);
  for (const uint32_t ordinal : worked_ordinals) needed = std::max(needed, std::min(ordinal, 1023U) + 1);
  while (devices_.size() < needed) devices_.push_back(describe(static_cast<uint32_t>(devices_.size())));

  std::vector<Device> changed;
  for (Device& device : devices_) {
    const DeviceUse before = device.use;
    if (std::count(worked_ordinals.begin(), worked_ordinals.end(), device.ordinal) > 0) {
      device.use = DeviceUse::worked;
    } else if (device.use == DeviceUse::visible && is_open(device.ordinal)) {
      device.use = DeviceUse::opened;
    }
    if (device.use != before || device.ordinal >= known) changed.push_back(device);
  }
  return changed;
}

std::vector<Device> DeviceWatch::in_use() const {
  std::vector<Device> used;
  for (const DeviceUse use : {DeviceUse::worked, DeviceUse::opened}) {
    if (!used.empty()) break;
    std::copy_if(devices_.begin(), devices_.end(), std::back_inserter(used),
                 [&](const Device& device) { return device.use == use; });
  }
  return used;
}

// A CUdevice is its ordinal.
Device DeviceWatch::describe(uint32_t ordinal) const {
  Device device;
  device.ordinal = ordinal;
  if (!driver_ready_) return device;
  const auto handle = static_cast<CUdevice>(ordinal);
  std::array<char, 256> text{};
  if (CUuuid uuid{}; get_uuid_(&uuid, handle) == CUDA_SUCCESS) device.uuid = format_uuid(uuid);
  if (get_name_(text.data(), text.size() - 1, handle) == CUDA_SUCCESS) device.name = text.data();
  if (get_pci_(text.data(), text.size() - 1, handle) == CUDA_SUCCESS) {
    device.pci = lower_case(text.data());
    device.near_cpus = trim(read_small_file("/sys/bus/pci/devices/" + device.pci + "/local_cpulist"));
  }
  return device;
}

bool DeviceWatch::is_open(uint32_t ordinal) const {
  unsigned flags = 0;
  int active = 0;
  return driver_ready_ &&
         get_context_state_(static_cast<CUdevice>(ordinal), &flags, &active) == CUDA_SUCCESS && active != 0;
}

}  // namespace gpu_profile
