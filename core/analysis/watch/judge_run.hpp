// Adds what the watch knows to a summary.
#pragma once

#include "core/analysis/watch/whole_run.hpp"

namespace gpu_profile {

// Whether the job's options ask for a report of the whole run.
inline bool is_watched_job(const Settings& settings) {
  return settings.watch || settings.start.kind == Trigger::Kind::slow;
}

// Those of the stalls and slowdowns, but for the slowdown that `change` tells of.
Findings costly_findings(const WholeRun& run);

// For a window's own report: the alerts that concern its time, and the slowdown that opened it.
WholeRun run_around_window(const RunWatch& watch, const Summary& summary);

// For the top report. A hang that never ended joins the summary's findings and, if it has no window, so do
// the costly stalls and slowdowns.
WholeRun judge_whole_run(std::shared_ptr<const RunWatch> watch, const Settings& settings, Summary& summary);

}  // namespace gpu_profile
