// Names the ranks that make the others wait, the time that this costs, and the cause.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass stragglers_pass;

}  // namespace gpu_profile
