// Samples what the threads of the process, and its children, are doing: their stacks and their states.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_stacks_source(Hub& hub);

}  // namespace gpu_profile
