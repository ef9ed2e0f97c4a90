// Lists of numbers for a cell or a sentence, however many there are.
#pragma once

#include <string>
#include <vector>

namespace gpu_profile {

// As format_ranges if that takes at most `width` characters. Else with dots for what repeats at a stride:
// "0,8,...,504" or "0-7,32-39,...,480-487". It names every number, and so may still be longer.
std::string strided_list(std::vector<int> numbers, size_t width);

// The same, cut to about `width` if need be: "3,17,40 and 85 more".
std::string short_list(std::vector<int> numbers, size_t width);

}  // namespace gpu_profile
