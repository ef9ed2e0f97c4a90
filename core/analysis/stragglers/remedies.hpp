// What following the advice about a straggler changes in the job.
#pragma once

#include "core/analysis/stragglers/straggler_text.hpp"

namespace gpu_profile {

Remedies remedies_for(const Straggler& straggler);

}  // namespace gpu_profile
