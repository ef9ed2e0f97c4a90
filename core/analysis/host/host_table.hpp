// The table of what the host did while the GPU waited for it.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

void add_rank_host_table(const RankReport& report, const Program& program, Tables& tables);
void add_job_host_table(const Summary& summary, Tables& tables);

}  // namespace gpu_profile
