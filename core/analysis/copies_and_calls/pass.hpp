// Two tables of what a rank asked of CUDA besides kernels: its copies, and its calls on the host.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass copies_and_calls_pass;

}  // namespace gpu_profile
