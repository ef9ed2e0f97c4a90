// What was run, for each kind of report.
#pragma once

#include "core/analysis/difference/run_changes.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

Json run_json(const RunInfo& run);

// A few whole lines.
std::string run_text(const RunInfo& run);

// For the page.
Table run_table(const RunInfo& run);

// For gpu-profile diff. The text is empty if there are no changes.
std::string run_changes_text(const std::vector<RunChange>& changes);
Json run_changes_json(const std::vector<RunChange>& changes);

}  // namespace gpu_profile
