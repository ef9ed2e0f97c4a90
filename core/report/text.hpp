// The reports as text. Nothing that a user wrote can steer the terminal through them.
#pragma once

#include <string>

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// "8 of 8 ranks on 2 nodes, 38.2 s, clocks within 14 us, nothing dropped"
std::string headline(const Summary& summary);

// The few lines that end a job's log. They also start summary_text.
std::string brief_text(const Summary& summary);

std::string summary_text(const Summary& summary);

// `tables` are those of the passes, which it puts in the order of the text.
std::string rank_text(const RankReport& report, const Program& program, Tables& tables,
                      const std::optional<Window>& window);

// Numbered; the first `most`, and how many more there are. SIZE_MAX gives all, with their stacks.
std::string findings_text(const std::vector<Finding>& findings, size_t most);

}  // namespace gpu_profile
