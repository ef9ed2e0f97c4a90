// The GPU's counters for all of a rank's work, for each step, and for each long kernel.
//
// The root gets each rank's CounterValues. Later passes share each piece's CounterIntegrator, if it has
// samples.
#pragma once

#include "core/analysis/counters/counters.hpp"
#include "core/analysis/pass.hpp"

namespace gpu_profile {

// By demangled name, of the kernels and copies that last two samples or longer.
using KernelCounters = SumsBy<std::string, CounterValues>;

// For each cell of the StepGrid.
struct StepCounters {
  std::vector<CounterValues> cells;

  StepCounters& operator+=(const StepCounters& added);
  void serialize(auto& archive) { archive(cells); }
};

extern const Pass counters_pass;

}  // namespace gpu_profile
