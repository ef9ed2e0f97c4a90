// Divides a rank's delays by what the samples say of them, so that each cause is a finding of its own.
#pragma once

#include "core/analysis/host/delays.hpp"

namespace gpu_profile {

// Moves each reason that costs at least `least` out of the delays that are gaps, unless it is nearly all of
// one, into an idle_gap of its own. The sum of the delays stays the same.
void separate_causes(std::vector<HostDelay>& delays, Time least);

}  // namespace gpu_profile
