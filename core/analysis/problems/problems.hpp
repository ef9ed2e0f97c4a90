// Names everything that a profile lacks, with its cause and the fix.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

// Those that leave the profile incomplete come first.
std::vector<Problem> find_problems(const Inventory& inventory, const Summary& summary);

// False for the kinds that are only advice.
bool leaves_profile_incomplete(const Problem& problem);

}  // namespace gpu_profile
