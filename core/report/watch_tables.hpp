// The tables of a watched run, and its part of summary.json.
#pragma once

#include "core/analysis/watch/whole_run.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// The stalls, the slowdowns, the history and the ranks. There are none if the summary has no watch.
Tables watch_tables(const Summary& summary);

// These are null where there is no such thing.
Json watch_report_json(const Summary& summary);
Json change_json(const WholeRun& run);

}  // namespace gpu_profile
