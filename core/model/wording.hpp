// Quantities and lists as they stand in sentences for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.hpp"

namespace gpu_profile {

// Three digits and a unit: "412 ms", "38.2 s".
std::string format_time(Time time);

// "61%"; "<1%" rather than "0%" for something.
std::string format_share(Time part, Time whole);

// In powers of 1,000, as links are rated: "67.1 MB".
std::string format_bytes(double bytes);

// "12,345".
std::string format_count(uint64_t count);

// "1 rank", "2 ranks".
std::string counted(uint64_t count, std::string_view noun);

// "rank 3", "ranks 0-3,8".
std::string name_ranks(const std::vector<Rank>& ranks);

// "n1, n2", with long lists cut short.
std::string name_hosts(const std::vector<std::string>& hosts);

std::string capitalised(std::string text);

}  // namespace gpu_profile
