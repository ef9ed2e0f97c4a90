// Puts all ranks' traffic together into the groups of a program.
#pragma once

#include "core/analysis/layout/traffic.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

Layout find_layout(const RankGroup& ranks, size_t steps);

// What a flow of one of its ranks turned out to be for.
GroupRole role_in(const Layout& layout, const Flow& flow);

}  // namespace gpu_profile
