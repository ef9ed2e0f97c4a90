// For a job that stopped making progress: whether it hung, and which ranks are the cause.
//
// The finding is `hang` if the job was killed after no progress for the longer of 5 s and ten steps, and had
// not come back from such a pause before. It is `stall` for a wait as long, where the rest of that evidence
// is lacking. Of several collectives, it names the one that the others wait behind.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass hangs_pass;

}  // namespace gpu_profile
