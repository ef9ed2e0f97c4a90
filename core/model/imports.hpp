// Which tool an imported process was recorded with, where the reports have to tell them apart.
#pragma once

#include "core/model/inventory.hpp"

namespace gpu_profile {

inline bool is_from_nsys(const ProcessInfo& process) {
  return process.imported && process.versions.contains("nsys");
}

// Such a trace has whole Python calls in place of samples, and none of NCCL's own ranges.
inline bool is_from_kineto(const ProcessInfo& process) {
  return process.imported && !is_from_nsys(process);
}

}  // namespace gpu_profile
