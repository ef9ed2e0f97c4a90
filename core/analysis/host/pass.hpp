// The findings about a host that leaves its GPU waiting.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// Gives the root each rank's HostDelays.
extern const Pass host_delays_pass;

// Makes findings of what is left of those, once stragglers and drift have been charged their parts.
extern const Pass host_findings_pass;

}  // namespace gpu_profile
