// Records the native stacks from which CUDA is called, and notes what a sandbox forbids of native stacks.
#pragma once

#include "core/collector/source.hpp"
#include "core/collector/sources/native/call_sites.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_call_site_source(Hub& hub);

}  // namespace gpu_profile
