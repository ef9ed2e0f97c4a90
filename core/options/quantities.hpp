// Durations and sizes as users write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/clock.hpp"

namespace gpu_profile {

// A number and a unit: ms, s, m or min, h, d. Nothing for a bare number, or for more than ten years.
std::optional<Time> parse_duration(std::string_view text);

// A positive number and a unit: B, or K, M, G, T (powers of 1024), which may end in B or iB.
// Nothing for a bare number: Slurm would read megabytes in it, and other tools bytes.
std::optional<uint64_t> parse_size(std::string_view text);

// In the largest unit that parse_size reads back exactly.
std::string format_size(uint64_t bytes);

}  // namespace gpu_profile
