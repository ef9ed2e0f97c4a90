// Profilers that were in the process before us, and that we must leave alone.
#pragma once

#include <optional>
#include <string>

namespace gpu_profile {

// The name of one, if there is one. To be called inside cuInit.
std::optional<std::string> earlier_tool();

}  // namespace gpu_profile
