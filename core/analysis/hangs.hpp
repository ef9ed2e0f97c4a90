// For a job that ended inside a collective: which ranks entered it, and what the others were doing.
#pragma once

#include "core/analysis/excess.hpp"

namespace gpu_profile {

// `seats` is by ProcessInfo::file. Of several operations that hung, it names the one that the others wait
// behind.
std::optional<Finding> find_hang(const RankGroup& ranks, const std::map<std::string, Seats>& seats,
                                 Interval window);

}  // namespace gpu_profile
