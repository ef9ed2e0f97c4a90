// All that costs the program time, across its ranks.
#pragma once

#include "core/analysis/stragglers/lag.hpp"

namespace gpu_profile {

// Costliest first, but a hang before all.
std::vector<Finding> find_findings(const Inventory& inventory, const Summary& summary);

// One for each kind of delay that some of the ranks have, at its median cost among those.
std::vector<Finding> host_findings(const RankGroup& ranks, const StepGrid& grid, bool name_ranks_in_text);

// Nothing where there are no steps.
std::optional<Time> per_step(Time total, const StepGrid& grid);

// Sorted.
std::vector<Rank> numbers_of(const RankGroup& ranks);

// "rank 5 (n2, GPU 1)", "ranks 4-7 (n2)".
std::string name_with_places(const RankGroup& ranks);

}  // namespace gpu_profile
