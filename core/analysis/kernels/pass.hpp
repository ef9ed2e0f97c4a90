// The table of kernels: each one's calls and durations.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

struct KernelTotal {
  uint64_t calls = 0;
  Time total{0};

  KernelTotal& operator+=(const KernelTotal& added) {
    calls += added.calls;
    total += added.total;
    return *this;
  }
  void serialize(auto& archive) { archive(calls, total); }
};

// By demangled name.
using KernelTotals = SumsBy<std::string, KernelTotal>;

extern const Pass kernels_pass;

}  // namespace gpu_profile
