// What main.cpp makes of numbers and paths before a command sees them. Each throws UsageError.
#pragma once

#include <string>

namespace gpu_profile {

// A whole number without its leading zeros, which CLI11 would take for octal.
std::string decimal_argument(const std::string& option, const std::string& value);

// A path to read. A "~" is the home folder, unless the path exists as it is written.
std::string input_argument(const std::string& value);

// A path to create. If the value names a folder to put the output into, the result is `name_inside` in it.
std::string output_argument(const std::string& value, const std::string& name_inside);

}  // namespace gpu_profile
