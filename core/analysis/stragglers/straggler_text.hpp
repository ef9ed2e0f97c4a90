// A straggler, and its sentences.
#pragma once

#include "core/analysis/stragglers/lag.hpp"

namespace gpu_profile {

// Its times are sums over the grid's steady cells, and those of the first rank.
struct Straggler {
  RankGroup ranks;
  const RankSummary* reference = nullptr;  // a typical peer
  std::string cause;
  Time cost{0};
  Time usual_cost{0};  // in one cell, of a lasting one
  size_t late_cells = 0;
  bool lasting = true;
  bool moves = false;
  Time own{0}, others{0};  // of what the cause names
  RangePath range;
  std::string around;
  double slowdown = 0;
};

Finding straggler_finding(const Straggler& straggler, const RankGroup& all, const StepGrid& grid);

// `compute` is that of the heaviest stage, and `next` of the one after it.
Finding uneven_stage_finding(const RankGroup& stage, Time compute, Time next, const StepGrid& grid);

}  // namespace gpu_profile
