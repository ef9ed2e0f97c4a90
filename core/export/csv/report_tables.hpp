// Every table of the reports, each under a name of its own.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/model/table.hpp"

namespace gpu_profile::exporting {

// One that the JSON reports have is named by its path there, such as "layout.groups". Where the text or the
// page has another view of the same name, JSON's is given.
Tables all_job_tables(const Summary& summary);
Tables all_rank_tables(const RankReport& report, const Program& program, const std::optional<Window>& window);

}  // namespace gpu_profile::exporting
