// Detaches CUPTI from a program whose other threads may be inside CUDA.
#pragma once

#include "core/vendor/cupti_library.hpp"

namespace gpu_profile {

// Nobody may be subscribed. It waits for the GPU's work, and frees the names in all records.
CUptiResult detach_cupti(const CuptiLibrary& cupti);

}  // namespace gpu_profile
