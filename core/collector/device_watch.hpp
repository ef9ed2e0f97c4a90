// Asks the CUDA driver which GPUs the process sees and has opened. It opens none itself.
#pragma once

#include <cuda.h>

#include <vector>

#include "core/recording/records.hpp"

namespace gpu_profile {

class DeviceWatch {
 public:
  // Safe inside cuInit.
  DeviceWatch();

  // 13000 for 13.0; 0 if unknown.
  [[nodiscard]] int driver_version() const { return driver_version_; }

  // Whether cuInit has finished, as of the last update.
  [[nodiscard]] bool driver_ready() const { return driver_ready_; }

  // Returns the devices that are new, or more in use than they were. Not inside cuInit.
  std::vector<recording::Device> update(const std::vector<uint32_t>& worked_ordinals);

  // Those with work or, while none has any, those that are open.
  [[nodiscard]] std::vector<recording::Device> in_use() const;

 private:
  [[nodiscard]] recording::Device describe(uint32_t ordinal) const;
  [[nodiscard]] bool is_open(uint32_t ordinal) const;

  CUresult (*get_count_)(int*) = nullptr;
  CUresult (*get_uuid_)(CUuuid*, CUdevice) = nullptr;
  CUresult (*get_pci_)(char*, int, CUdevice) = nullptr;
  CUresult (*get_name_)(char*, int, CUdevice) = nullptr;
  CUresult (*get_context_state_)(CUdevice, unsigned*, int*) = nullptr;
  int driver_version_ = 0;
  bool driver_ready_ = false;
  std::vector<recording::Device> devices_;
};

}  // namespace gpu_profile
