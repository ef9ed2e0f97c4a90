// Batches of uneven size, as with sequences of different lengths: the heavy rank changes from step to step.
#pragma once

#include "core/analysis/stragglers/micro_batches.hpp"

namespace gpu_profile {

struct UnevenBatches {
  RankGroup ranks;
  Time cost{0};               // the heaviest rank's computing beyond the mean, in all compared cells
  Time heaviest{0}, mean{0};  // those two
  std::string sign;           // that it is the data
  std::map<size_t, Time> in_slow_cells;
  bool moves = true;  // false if one rank has nearly all of the excess
};

// Among peers, none of which has a slow GPU.
std::optional<UnevenBatches> find_uneven_batches(const RankGroup& peers, const Roles& roles,
                                                 const StepGrid& grid);

// One for all the stages, since a batch goes through them all. The `slow` ranks have findings of their own.
std::optional<Finding> uneven_batches_finding(const std::vector<UnevenBatches>& by_stage,
                                              const std::optional<UnevenMicroBatches>& within_steps,
                                              const std::set<const RankSummary*>& slow, const Roles& roles,
                                              const Judged& judged);

}  // namespace gpu_profile
