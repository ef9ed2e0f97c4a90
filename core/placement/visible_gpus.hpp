// Which of a machine's GPUs CUDA will show a process, worked out without loading CUDA.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/placement/plan.hpp"

namespace gpu_profile {

// What NVIDIA's kernel driver says of one GPU of a Machine.
struct DriverInfo {
  std::string uuid;
  bool accessible = true;  // false if the task's cgroup denies it
};

std::vector<DriverInfo> read_driver_info(const Machine& machine);

struct VisibleGpu {
  std::string name;           // what selects it in CUDA_VISIBLE_DEVICES
  std::optional<size_t> gpu;  // nothing if the name does not tell, as with a MIG instance
};

// In CUDA's order, given the value of CUDA_VISIBLE_DEVICES. As in CUDA, the list ends at the first
// entry that is not valid. Numbers count accessible GPUs in PCI order, which is CUDA's order
// unless the node mixes GPU models.
std::vector<VisibleGpu> visible_gpus(const std::vector<DriverInfo>& gpus,
                                     const std::optional<std::string>& selection);

}  // namespace gpu_profile
