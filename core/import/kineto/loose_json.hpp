// JSON as profilers write it, which is not always JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpu_profile {

// The decimal number in `text` times 10^`shift`, rounded. Exact, where a double holds microseconds
// since 1970 only to a quarter. Nothing if it is no number (NaN, Infinity) or does not fit.
std::optional<int64_t> scaled_decimal(std::string_view text, int shift = 0);

// `json` with \xNN for the control characters and invalid UTF-8 in its strings, and null for each
// value that is missing after a colon.
std::string repaired_json(std::string_view json);

}  // namespace gpu_profile
