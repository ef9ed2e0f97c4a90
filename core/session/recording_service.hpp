// Makes a collector's recording for it, since a container may hide the profile's folder.
#pragma once

#include <string>

#include "core/base/descriptor.hpp"

namespace gpu_profile {

// Answers the collector at `connection` with the file, or with the error. Returns the file, if any.
Descriptor give_recording(const Descriptor& connection, const std::string& wanted_folder,
                          const std::string& token);

}  // namespace gpu_profile
