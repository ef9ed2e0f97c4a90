// The reports as JSON. docs/formats.md defines the fields, which are only ever added to.
#pragma once

#include <string>

#include "core/analysis/results.hpp"
#include "core/placement/plan.hpp"

namespace gpu_profile {

std::string summary_json(const Summary& summary);
std::string rank_json(const RankReport& report, const std::optional<Window>& window);
std::string range_calls_json(const RangeCallsByRank& calls);
std::string placement_json(const Machine& machine, const std::vector<TaskPlan>& plan);

}  // namespace gpu_profile
