// The tables that belong to no pass: of the ranks, their GPUs and the hosts' clocks.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// For JSON: each rank's process, and the parts of its GPU time in the whole window.
Table ranks_table(std::span<const RankSummary> ranks);

// For the text and the page: the same parts in the steady steps.
Table steady_ranks_table(const Summary& summary);
std::string steady_ranks_title(const Summary& summary);

// For a rank's text report, and for the page, which has a row for each rank.
Table placement_table(const RankSummary& rank);
Table placement_table(const Summary& summary);

Table time_parts_table(const std::string& title, const GpuTime& time);

Table clocks_table(const Summary& summary);

}  // namespace gpu_profile
