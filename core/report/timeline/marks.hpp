// Finds a finding's instances among one rank's events.
#pragma once

#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

// It has no instances if the stretch has none: nothing else is marked in their place.
Mark mark_of(const Probe& probe, const RankView& rank);

}  // namespace gpu_profile
