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

// As format_time, but "12 min 5 s", "26 h 4 min" for the times of a whole run.
std::string format_long_time(Time time);

// "61%"; "<1%" rather than "0%" for something.
std::string format_share(Time part, Time whole);
std::string format_percent(double percent);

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

// As one would type it into a shell, with quotes where they are needed.
std::string command_text(const std::vector<std::string>& words);

// "a, b, and c".
std::string listed(std::vector<std::string> items, const std::string& conjunction);

std::string capitalised(std::string text);

// The names of a range and of those around it, the outermost first. It is empty for no range.
using RangePath = std::vector<std::string>;

// "iteration > forward", or "(no range)".
std::string path_text(const RangePath& path);

// The last name, indented by the depth of the range, for the first column of a table.
std::string indented_name(const RangePath& path);

// ` in "forward"`, or nothing for no range.
std::string in_range(const RangePath& range);

}  // namespace gpu_profile
