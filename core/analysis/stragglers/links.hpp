// Ranks whose transfers take longer than those of their peers.
#pragma once

#include "core/analysis/stragglers/straggler_text.hpp"

namespace gpu_profile {

// Among ranks that have the same role.
void add_slow_links(const RankGroup& peers, const Roles& roles, const Judged& judged,
                    std::vector<Straggler>& all);

}  // namespace gpu_profile
