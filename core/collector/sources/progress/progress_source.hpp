// The process's progress, its steps and its arrivals at collectives, all without CUPTI. They go into the
// pulse, and raise the triggers step:N.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_progress_source(Hub& hub);

// For the recording thread, as of its last round.
struct Launching {
  std::vector<uint32_t> threads;  // those that launched in that round
  // The one that drives the GPU; 0 before the first launch. Autograd's thread never does.
  uint32_t driver = 0;
  Time last = -never;  // when work was last launched, or waited for with success
};
const Launching& launching();

}  // namespace gpu_profile
