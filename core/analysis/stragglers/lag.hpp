// How much longer each rank takes than its peers, step by step.
//
// Ranks that communicate all have steps of one length, so the slow one is the one that spends the
// most of it on its own account. That follows waits to their root without tracing them: a rank that
// is late because it waited elsewhere has that time counted as waiting.
#pragma once

#include <functional>

#include "core/model/summary.hpp"

namespace gpu_profile {

// One measure of one rank, for each steady cell, beside the median of the other ranks.
struct Comparison {
  std::vector<Time> own, others;

  [[nodiscard]] std::vector<Time> lag() const;
  [[nodiscard]] Time total_own() const;
  [[nodiscard]] Time total_others() const;
  [[nodiscard]] Time total_lag() const { return total_own() - total_others(); }
};

// By rank of the group, which has two at least. With a `fast_rank`, that rank stands for the others.
std::vector<Comparison> compare_cells(const RankGroup& group, const StepGrid& grid,
                                      const std::function<Time(const Cell&)>& measure,
                                      std::optional<size_t> fast_rank = {});

// How much the lag of a typical rank varies from cell to cell.
Time pooled_noise(const std::vector<Comparison>& comparisons);

// Whether a lag is there throughout, and is too large to ignore, or to be its own noise or the group's.
bool is_lasting(const std::vector<Time>& lag, Time noise_of_group, const StepGrid& grid);

// Whether there are too few to measure the noise by.
bool has_few_cells(const StepGrid& grid);

// The least lag in one cell that is no noise, given those of all the group's ranks.
Time spike_threshold(const std::vector<Comparison>& comparisons, const StepGrid& grid);

}  // namespace gpu_profile
