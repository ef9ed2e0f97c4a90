// For a program with no steps, such as a server: the GPU's use over time, and the lengths of its iterations.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass usage_pass;

}  // namespace gpu_profile
