// What the advice about a host's delay changes.
#pragma once

#include "core/analysis/host/delays.hpp"

namespace gpu_profile {

// Empty if it is not known.
std::string_view reason_of_delay(const HostDelay& delay);

// Only `cost` of the delay, over all steady steps, is the finding's.
Remedy remedy_of(const HostDelay& delay, Rank rank, Time cost, const StepGrid& grid);

}  // namespace gpu_profile
