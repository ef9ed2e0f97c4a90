// Reads the events of one process's recording.
#pragma once

#include "core/analysis/timeline.hpp"
#include "core/profile/recordings.hpp"

namespace gpu_profile {

// All that was recorded in `wanted`, and some around it. Throws if a file cannot be read.
Timeline load_timeline(const ProcessSource& source, const ProcessInfo& process, Interval wanted);

}  // namespace gpu_profile
