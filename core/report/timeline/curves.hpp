// A rank's memory, counters and clocks, as the page's timeline draws them.
#pragma once

#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

// They have about `budget` points together, most of them in `detail`. With no `has_overview`, all are.
std::vector<Curve> curves_of(const Timeline& timeline, const IntervalSet& detail, bool has_overview,
                             size_t budget);

}  // namespace gpu_profile
