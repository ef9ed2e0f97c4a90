// Whether the workers of a data loader are too few, slow, or short of CPUs or of storage's speed.
#pragma once

#include "core/analysis/host/lines/place.hpp"

namespace gpu_profile {

// Completes "The host ...". If the workers are in the user's own code, that becomes the place's `where`.
// `cpus` is how many the rank may run on, or 0.
std::string about_workers(Place& place, size_t cpus);

}  // namespace gpu_profile
