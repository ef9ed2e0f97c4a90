// Findings about communication itself, as opposed to waiting for other ranks.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass communication_pass;

}  // namespace gpu_profile
