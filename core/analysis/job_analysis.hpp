// The half of the analysis that looks across ranks.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

struct AnalysedRanks {
  int expected = 0;
  std::optional<Window> window;
  std::optional<Steps> steps;
  std::optional<std::string> step_glob;
  StepGrid grid;
  std::vector<RankSummary> ranks;
  Totals totals;
};

Summary summarise_job(const Inventory& inventory, AnalysedRanks analysed);

}  // namespace gpu_profile
