// Reads the events of one process's recording.
#pragma once

#include "core/analysis/timeline.hpp"
#include "core/profile/recordings.hpp"

namespace gpu_profile {

// The work that is at least partly inside `window`. Throws if the file cannot be read.
Timeline load_timeline(const ProcessSource& source, const ProcessInfo& process, Interval window);

}  // namespace gpu_profile
