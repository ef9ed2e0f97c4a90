// A rank's steps as ranges of its host, which is how PyTorch's profiler marks them.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile::exporting {

struct HostSteps {
  Index thread = 0;
  std::vector<Interval> spans;  // each holds the launches of its step
};

HostSteps find_host_steps(const Timeline& timeline, const RangeTree& tree,
                          const std::optional<std::string>& glob);

}  // namespace gpu_profile::exporting
