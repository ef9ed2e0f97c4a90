// The reports as JSON. docs/formats.md defines the fields, which are only ever added to.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// With the number of the format in front of its members. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(Json members, Tables tables = {});

// "nvtx:NAME", "framework:NAME", "collectives" or "kernels".
std::string step_source(const StepStatistics& steps);

// Slurm's ids are numbers, but for the steps "batch" and "interactive".
Json id_json(const std::string& id);

// The members of summary.json that the page has too. `ranks` only holds its place.
Json summary_members(const Summary& summary);

std::string summary_json(const Summary& summary);

// `tables` are those of the passes.
std::string rank_json(const RankReport& report, Tables tables, const std::optional<Window>& window);

}  // namespace gpu_profile
