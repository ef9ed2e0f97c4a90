// What became faster or slower from one profile to another.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// Its times are for one rank and, where both profiles have steps, one step.
struct Change {
  std::string name;
  Time before{0}, after{0};

  [[nodiscard]] Time by() const { return after - before; }
};

struct Difference {
  bool per_step = false;
  Change whole;  // the median step, or else the mean span of the ranks
  // The largest changes first.
  std::vector<Change> host_ranges, gpu_ranges, collectives, kernels;
};

Difference difference_between(const Summary& before, const Summary& after);

}  // namespace gpu_profile
