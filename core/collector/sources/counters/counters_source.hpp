// Hardware counters and gauges, which a sampler process reads for each GPU. Their samples go into this
// process's recording, so that windows, the look-back and the size limits hold for them too.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

// Returns null without the counters extra.
std::unique_ptr<Source> attach_counters_source(Hub& hub);

}  // namespace gpu_profile
