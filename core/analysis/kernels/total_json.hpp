// An entry in the list of kernels of an operator or of a library's call.
#pragma once

#include "core/analysis/kernels/pass.hpp"
#include "core/model/table.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {

inline Json kernel_total_json(const std::string& name, const KernelTotal& kernel) {
  return {{"name", shorten_kernel_name(name)}, {"calls", kernel.calls}, {"total_ns", kernel.total.count()}};
}

}  // namespace gpu_profile
