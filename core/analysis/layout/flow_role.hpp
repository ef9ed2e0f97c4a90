// What a flow is for, judged by where its calls stand in one rank's program.
#pragma once

#include "core/analysis/layout/program_order.hpp"
#include "core/analysis/layout/traffic.hpp"

namespace gpu_profile {

// Sets `role` and `is_slight`. Pipelines are found at the root, from all their ranks.
void give_role(Flow& flow, const std::vector<const PlacedCollective*>& calls, const ProgramOrder& order,
               const RankInput& rank);

}  // namespace gpu_profile
