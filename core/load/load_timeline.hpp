// Reads the events of one process's recording. Both functions throw if a file cannot be read.
#pragma once

#include "core/load/outline.hpp"
#include "core/load/recordings.hpp"

namespace gpu_profile {

// All that was recorded in `wanted`, and some around it; or the outline of that.
Timeline load_timeline(const ProcessRecording& source, const ProcessInfo& process, Interval wanted,
                       const OutlinePlan& plan);

// The pieces of that outline, which begin with its threads.
void load_pieces(const ProcessRecording& source, const ProcessInfo& process, Interval wanted,
                 const Timeline& outline, size_t piece_events, const std::function<void(Timeline&)>& take);

}  // namespace gpu_profile
