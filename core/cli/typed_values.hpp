// What main.cpp makes of numbers and paths before a command sees them. Each throws UsageError.
#pragma once

#include <string>

namespace gpu_profile {

// A whole number without its leading zeros, which CLI11 would take for octal.
std::string decimal_argument(const std::string& option, const std::string& value);

// Something to read. A "~" is the home folder, unless the path exists as it is written.
std::string input_argument(const std::string& value);

// Something to make. In a folder that is there to be filled, it is called `name_inside`.
std::string output_argument(const std::string& value, const std::string& name_inside);

}  // namespace gpu_profile
