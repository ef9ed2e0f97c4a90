// Says where the ranks of a hang stood.
#pragma once

#include "core/analysis/hangs/hang_text.hpp"

namespace gpu_profile {

// Gives the finding its stacks, `where` and `reason`, and returns the sentences for its text, each after a
// blank. Ranks with no samples are left out.
std::string add_hang_stacks(const Hang& hang, const StandingBook& book, Finding& finding);

}  // namespace gpu_profile
