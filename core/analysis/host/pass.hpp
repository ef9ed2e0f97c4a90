// The findings about a host that leaves its GPU waiting.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// Gives the root each rank's HostDelays, and each rank its own findings.
extern const Pass host_delays_pass;

// Makes the job's findings of those, for the ranks that were not just named as stragglers for the same delay.
extern const Pass host_findings_pass;

}  // namespace gpu_profile
