// GPU work and the CUDA calls that launch it or wait for it, from CUPTI's activity records.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

// Throws CollectorProblem if there is no CUPTI that will do.
std::unique_ptr<Source> attach_cupti_source(Hub& hub);

// The path of the CUPTI that the source has loaded; empty if it has none.
std::string attached_cupti_path();

}  // namespace gpu_profile
