// The parts of the summary's text that would otherwise grow with the job.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// Up to this many ranks, a table has a row for each.
inline constexpr size_t most_ranks_ungrouped = 16;

// As name_ranks, but a long list shows its stride or counts the rest. That one's wording is also in JSON.
std::string ranks_in_brief(const std::vector<Rank>& ranks);

// The table of the ranks' GPU time.
std::string ranks_text(const Summary& summary);

// As tables_text, with like ranks grouped in the tables of their memory and of the watch.
std::string job_tables_text(const Tables& tables, const Summary& summary);

// Each after `lead`. Of many of one kind the first few are told, and whom the others concern.
std::string problems_text(const Summary& summary, std::string_view lead);

}  // namespace gpu_profile
