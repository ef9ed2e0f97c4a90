// The reasons for which the collector leaves a process alone: too little memory, or another profiler.
#pragma once

#include <optional>
#include <string>

namespace gpu_profile {

// Under 'ulimit -v' or 'ulimit -d', the address space that the collector takes is gone from the program's.
// Returns the sentence for the user if so little is left that this could make the program fail.
std::optional<std::string> why_memory_is_too_tight();

// "ulimit -v" or "ulimit -d"; empty if there is no such limit.
std::string memory_limit_in_force();

// The name of a profiler that was in the process before us, if there is one. To be called inside cuInit.
std::optional<std::string> earlier_tool();

}  // namespace gpu_profile
