// Finds the chains of ranks that hand their results on, one to the next.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// Each group has the communicators that carry its sends. Its size is 0 if one of its ranks has no recording.
std::vector<LayoutGroup> find_pipelines(const RankGroup& ranks, size_t steps);

}  // namespace gpu_profile
