// What the names of files and hosts say of a trace.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpu_profile::importing {

// No real job is larger, and a forged number must not take all memory.
inline constexpr int most_ranks = 1 << 20;

// The number after `word`, which is in lower case: 3 for "rank" in "rank3" or "trace_Rank_3.json".
std::optional<int> number_in_name(const std::string& file_name, std::string_view word);

// The rank in the name of the file, or else in that of its folder.
std::optional<int> rank_in_path(const std::string& path);

// A host's name as it can go into that of a recording.
std::string usable_host_name(const std::string& name);

}  // namespace gpu_profile::importing
