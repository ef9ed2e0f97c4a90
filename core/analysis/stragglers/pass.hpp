// The findings about ranks that make the others wait.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass stragglers_pass;

}  // namespace gpu_profile
