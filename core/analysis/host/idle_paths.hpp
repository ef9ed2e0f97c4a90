// Makes one rank's IdleTree.
#pragma once

#include "core/analysis/host/idle_lines.hpp"
#include "core/analysis/host/idle_tree.hpp"
#include "core/analysis/ranges/range_tree.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// What is known of a rank's gaps in the steady steps. The lines have those of the ranges' time that
// has samples.
struct SteadyGaps {
  std::optional<std::map<Index, LineTime>> by_line;  // of the catalogue, if the rank was sampled
  std::vector<Time> by_range;                        // by node
  Time after_launch{0};  // the rest of the gaps, in which the next work had been launched
};

// Its times add up to the rank's steady idle time.
IdleTree idle_tree_of(const RankSummary& rank, const SteadyGaps& gaps, const RangeTree& ranges,
                      const LineCatalogue& catalogue, const Timeline& last_piece);

}  // namespace gpu_profile
