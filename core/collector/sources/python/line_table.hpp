// From the place of an instruction in a code object to its line.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpu_profile::cpython {

enum class LineFormat : uint8_t {
  increments,  // co_lnotab, up to 3.9
  ranges,      // co_linetable of 3.10
  locations,   // co_linetable from 3.11 on
};

// `offset` is in bytes. Returns 0 for an instruction that has no line, and past the end of the table.
uint32_t line_at(LineFormat format, std::string_view table, int32_t first_line, int64_t offset);

}  // namespace gpu_profile::cpython
