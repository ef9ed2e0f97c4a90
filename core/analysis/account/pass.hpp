// The one account of time: it closes the findings, so that together they cost no more than the step, and
// describes the tables of steps and phases.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass account_pass;

}  // namespace gpu_profile
