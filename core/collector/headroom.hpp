// Whether the process's limits on memory leave room for the collector.
#pragma once

#include <optional>
#include <string>

namespace gpu_profile {

// Under 'ulimit -v' or 'ulimit -d', the address space that the collector takes is gone from the program's.
// Returns the sentence for the user if so little is left that this could make the program fail.
std::optional<std::string> why_no_headroom();

// "ulimit -v" or "ulimit -d"; empty if there is no such limit.
std::string memory_limit_in_force();

}  // namespace gpu_profile
