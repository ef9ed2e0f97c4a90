// Records the versions of the driver, the libraries and the frameworks that the process has loaded.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_versions_source(Hub& hub);

}  // namespace gpu_profile
