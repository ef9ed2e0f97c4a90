// The sentences that say how a program's time went. The text reports and the page both have them.
#pragma once

#include "core/base/statistics.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// A smaller saving is within the replay's own error.
inline constexpr Percent least_saving{0.5};

// "rank 1 failed with exit code 2", or nothing. A job that failed may look healthy up to then.
std::string failure_phrase(const RankGroup& ranks);

// A line for the start-up, if the window has it, and one for what came after.
std::vector<std::string> phase_lines(const Program& program, const RankGroup& ranks);

// "compute 61%, transfer 9%, idle 30%"; empty if the ranks have no GPU work.
std::string shares_line(const RankGroup& ranks);

// Why the figures are not those of a step; empty if they are.
std::string no_steps_sentence(const Program& program);

// For a report with no finding: what was looked for, and where the time goes.
std::string no_findings_text(const Summary& summary);

// The command of the program's lowest rank.
std::string command_of(const RankGroup& ranks);

// "Save 38 ms a step (9%): every 20th step stalls ...", or the text alone where the saving is not known.
std::string told_with_saving(const Finding& finding, const Program& program);
std::string told_with_saving(const Finding& finding, Time step);

// "With both fixed a step would take 303 ms.", or why that is not known. Empty if there is nothing to fix.
std::string outlook_sentence(const Program& program);

}  // namespace gpu_profile
