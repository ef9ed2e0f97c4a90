// More work, or a slow GPU? docs/stragglers.md has the rules.
#pragma once

#include "core/analysis/stragglers/evidence.hpp"

namespace gpu_profile {

struct Verdict {
  std::string cause;  // "gpu", "imbalance", or empty if the evidence does not decide
  std::string text;   // what shows it, or what was seen and what would tell more
  double slowdown = 0;
};

// `cells` are those of the grid in which `own` is late. If that lasts, its sums over all cells count too.
Verdict judge_compute(const RankSummary& own, const RankSummary& other, const std::vector<size_t>& cells,
                      bool lasting, const Roles& roles);

// Whether NVML saw the GPU held back by enough to explain that slowdown.
bool explains_slowdown(const GaugeEvidence& gauges, double slowdown);

// Whether launches that are larger by `growth` are more work, rather than the usual differences of batches.
bool is_more_work(double growth, double slowdown);

}  // namespace gpu_profile
