// The reports as text. Nothing that a user wrote can steer the terminal through them.
#pragma once

#include <string>

#include "core/analysis/results.hpp"

namespace gpu_profile {

// "8 of 8 ranks on 2 nodes, 38.2 s, clocks within 14 us, nothing dropped"
std::string headline(const Summary& summary);

// The few lines that end a job's log. They also start summary_text.
std::string brief_text(const Summary& summary);

std::string summary_text(const Summary& summary);

std::string rank_text(const RankReport& report, const std::optional<Window>& window);

std::string range_calls_text(const RangeCallsByRank& calls);

}  // namespace gpu_profile
