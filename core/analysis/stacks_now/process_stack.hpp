// Decides from a few looks at a process which thread matters, where it is, and whether it stands still.
#pragma once

#include <functional>

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "core/collector/look_format.hpp"

namespace gpu_profile {

// Makes one stack of a thread's Python and native frames, and names the native ones.
using StackOfThread = std::function<Stack(const ThreadNow&)>;

// A group of that process alone.
StackGroup group_of_process(AskedProcess process, const std::vector<ProcessLook>& looks,
                            const StackOfThread& stack_of);

}  // namespace gpu_profile
