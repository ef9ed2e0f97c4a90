// How the collector gets into a process. The CUDA driver looks up InitializeInjection by name, and a source
// may have entry points of its own, which the program can reach earlier. exports.map lists them all.
#pragma once

#include <functional>

#include "core/session/session.hpp"

namespace gpu_profile {

// The session of this process; null if it has none, or if the collector stays off for lack of memory. The
// first call, from whichever entry point, also chooses the clock and sets up the triggers.
const Session* profiled_session();

// Runs `work` for a caller that must see neither an exception nor a change of errno. Returns 1 if it
// returned true, and else 0.
int run_entry_point(const std::function<bool()>& work) noexcept;

}  // namespace gpu_profile
