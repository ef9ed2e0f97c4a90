// Records each GPU's clock, throttling and used memory a few times a second, and once what its hardware can
// do. About once a second, window open or not, it reads each GPU's state for the pulse. Where NVML is
// missing, refuses or stalls, there are no readings, and nothing is said.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_clocks_source(Hub& hub);

}  // namespace gpu_profile
