// The ranks that come late to their collectives, always or now and then, and what keeps them.
#pragma once

#include "core/analysis/stragglers/batches.hpp"
#include "core/analysis/stragglers/straggler_text.hpp"

namespace gpu_profile {

// A straggler that costs less of the compared steps is not worth a user's time.
inline constexpr Percent least_straggler_cost{2};

struct Lateness {
  std::vector<Straggler> stragglers;
  std::vector<UnevenBatches> batches;
};

// Among two or more ranks that have the same role.
void add_late_peers(const RankGroup& peers, const Roles& roles, const Program& program, Lateness& late);

// Among the `suspects`, which have no peers, and are held against all the `ranks`.
void add_late_ranks(const RankGroup& suspects, const RankGroup& ranks, const Roles& roles,
                    const Program& program, Lateness& late);

}  // namespace gpu_profile
