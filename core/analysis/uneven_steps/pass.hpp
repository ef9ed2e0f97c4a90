// The findings about steps that differ from each other: a few that stall, and a step time that drifts.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass uneven_steps_pass;

}  // namespace gpu_profile
