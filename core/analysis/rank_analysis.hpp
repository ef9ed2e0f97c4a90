// The half of the analysis that needs one rank's events alone.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

RankReport analyse_rank(const RankIdentity& identity, const std::string& source, const ProcessInfo& process,
                        const Timeline& timeline, Interval window);

}  // namespace gpu_profile
