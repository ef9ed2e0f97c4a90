// The sections that the summary and the rank reports share. Each is empty if it has nothing to say.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

// Numbered; the first `most`, and how many more there are.
std::string findings_text(const std::vector<Finding>& findings, size_t most);

std::string steps_section(const std::optional<StepStatistics>& steps);

// Of at most `most` rows, which are the costliest.
std::string ranges_section(const std::string& title, std::vector<RangeRow> rows, size_t most);

std::string collectives_section(const std::string& title, const CollectiveTable& collectives, size_t most);

// "iteration > forward", or "(no range)".
std::string path_text(const RangePath& path);

}  // namespace gpu_profile
