// What main.cpp makes of numbers and paths before a command sees them. Each throws UsageError.
#pragma once

#include <optional>
#include <string>

#include "core/base/intervals.hpp"

namespace gpu_profile {

// A whole number without its leading zeros, which CLI11 would take for octal.
std::string decimal_argument(const std::string& option, const std::string& value);

// A path to read. A "~" is the home folder, unless the path exists as it is written.
std::string input_argument(const std::string& value);

// A path to create. If the value names a folder to put the output into, the result is `name_inside` in it.
std::string output_argument(const std::string& value, const std::string& name_inside);

// The same for a page, which may replace an earlier one but no other file.
std::string page_argument(const std::string& value, const std::string& name_inside);

// The time between two options' values, which count from the launch. One that is not given sets no bound.
Interval span_option(const std::string& from_option, const std::optional<std::string>& from,
                     const std::string& to_option, const std::optional<std::string>& to);

}  // namespace gpu_profile
