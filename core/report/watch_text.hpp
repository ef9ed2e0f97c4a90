// The sentences about a watched run and about alerts. The text reports and the page both have them.
#pragma once

#include "core/analysis/watch/whole_run.hpp"

namespace gpu_profile {

// These five are for a summary that has a watch.

// "watched 8 of 8 ranks on 2 nodes for 3 h 12 min".
std::string watch_headline(const Summary& summary);
// The steps, how they changed, the pauses, the GPUs and their memory. Each is a phrase without a full stop.
std::vector<std::string> watch_lines(const Summary& summary);
// What only a window could tell, and how to open one.
std::string window_offer(const Summary& summary);
// The headline, the lines, and the first `most` findings of the whole run; see findings_text.
std::string watch_text(const Summary& summary, size_t most);

// With their savings in their texts. With a window, they are those that the summary does not have.
Findings told_findings_of_watch(const Summary& summary);

// "heat and power".
std::string throttling_text(uint8_t throttling);

// "Slowdown at 12.0 s: ...", with its end if it has one.
std::string alert_text(const Alert& alert);

// These are whole lines, and empty if there is no alert: one that counts the alerts; that and the latest few
// of which no finding tells; and a section with all, and their stacks.
std::string alerts_line(const WholeRun& run);
std::string brief_alerts_text(const Summary& summary);
std::string all_alerts_text(const WholeRun& run);

}  // namespace gpu_profile
