// The half of the analysis that looks across ranks.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

// The agents' window or, with none, the one that the options ask for; in either case ending no
// later than the first full recording, and the job. Nothing if the job ended before it opened.
std::optional<Window> settle_window(const Inventory& inventory);

Summary summarise_job(const Inventory& inventory, const Ranking& ranking, std::vector<RankSummary> ranks,
                      KernelTotals kernels);

}  // namespace gpu_profile
