// Ranks that meet only in every Nth step, as when the steps are micro-batches, drift apart in between, so
// that a step on one is not that step on another. They are compared over the rounds from one meeting to the
// next.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// The program and its ranks, with a cell for each round and no stalls.
struct Rounds {
  Program program;
  std::vector<RankSummary> ranks;
  std::vector<size_t> edges;  // the cell of the real grid that begins each round, and the end of the last

  [[nodiscard]] RankGroup group() const;
  // Points a finding about the rounds at the cells of the real grid.
  void translate(Finding& finding, const StepGrid& real) const;
};

// Nothing if the ranks meet in every cell, or at no fixed period.
std::optional<Rounds> rounds_of(const Judged& judged);

}  // namespace gpu_profile
