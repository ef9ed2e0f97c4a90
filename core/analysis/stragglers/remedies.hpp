// What following the advice about a straggler changes in the job.
#pragma once

#include "core/analysis/stragglers/straggler_text.hpp"

namespace gpu_profile {

Remedies remedies_for(const Straggler& straggler);

// Each stage computes for as long as the stages do on average.
Remedies even_out_stages(const std::vector<RankGroup>& stages, const StepGrid& grid);

}  // namespace gpu_profile
