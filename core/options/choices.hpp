// The words that an option's value can be, for the shells' completion.
#pragma once

#include <string>
#include <vector>

#include "core/options/options.hpp"

namespace gpu_profile {

// The keywords in Option::accepts that the option does accept after `head`, which is empty or the items of
// a list up to a comma. One that needs more, such as "step:", ends in its colon.
std::vector<std::string> choices_of(const Option& option, const std::string& head = "");

}  // namespace gpu_profile
