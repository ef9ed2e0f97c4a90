// The file in which the first agent keeps what it knows of the whole run. docs/formats.md specifies it.
#pragma once

#include "core/model/watch.hpp"

namespace gpu_profile {

// Replaces the file in the profile's folder in one step. Throws if it cannot.
void save_watch(const std::string& folder, const RunWatch& watch);

// Nothing if the profile has no such file. Throws if it cannot be read, with its path and the cause.
std::optional<RunWatch> load_watch(const std::string& folder);

}  // namespace gpu_profile
