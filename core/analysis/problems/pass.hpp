// Names everything that a profile lacks, with its cause and the fix. The problems that leave it incomplete
// come first.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// False for the kinds that are only advice.
bool leaves_profile_incomplete(const Problem& problem);

extern const Pass problems_pass;

}  // namespace gpu_profile
