// The moments after which a process may be gone, and at which its recording is therefore written out.
#pragma once

#include "core/collector/collector.hpp"

namespace gpu_profile {

// Null until CUDA has started, and in the child of a fork.
inline std::atomic<Collector*> running_collector{nullptr};

// Hooks exit, _exit, fork and exec, for the modules that are loaded now. To be called after CUPTI has
// registered its own exit handler, so that ours runs first.
void hook_exits();

// A launcher may tear its workers down as soon as cudaProfilerStop has returned.
void hook_profiler_stop();

}  // namespace gpu_profile
