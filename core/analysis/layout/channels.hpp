// How a rank sends to single ranks and receives from them.
#pragma once

#include "core/analysis/layout/flows.hpp"

namespace gpu_profile {

// Sets `channels` and `sends_first`.
void add_channels(const RankInput& rank, const ProgramOrder& order, const std::vector<Operation>& operations,
                  Traffic& traffic);

}  // namespace gpu_profile
