#include "core/collector/sources/python/line_table.hpp"

namespace gpu_profile::cpython {
namespace {

// Pairs of bytes: how far on the next line begins, and how much greater it is.
int64_t line_by_increments(std::string_view table, int64_t line, int64_t offset) {
  for (size_t at = 0; at + 1 < table.size() && (offset -= static_cast<uint8_t>(table[at])) >= 0; at += 2)
    line += static_cast<int8_t>(table[at + 1]);
  return line;
}

// Pairs of bytes: the length of a range, and how much greater its line is.
int64_t line_by_ranges(std::string_view table, int64_t line, int64_t offset) {
  constexpr int8_t no_line = -128;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const auto step = static_cast<int8_t>(table[at + 1]);
    if (step != no_line) line += step;
    if ((offset -= static_cast<uint8_t>(table[at])) < 0) return step == no_line ? 0 : line;
  }
  return 0;
}

// Six bits to a byte, the lowest first. The lowest bit of all is the sign.
int64_t signed_number(std::string_view bytes) {
  constexpr size_t most_bytes = 6;
  uint64_t value = 0;
  for (unsigned shift = 0; const char byte : bytes.substr(0, most_bytes)) {
    value |= uint64_t{static_cast<uint8_t>(byte) & 0x3fU} << shift;
    shift += 6;
    if ((byte & 0x40) == 0) break;
  }
  const auto size = static_cast<int64_t>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

// Only the first byte of an entry has its top bit set. Four bits of form follow, and three of length.
int64_t line_by_locations(std::string_view table, int64_t line, int64_t offset) {
  constexpr int same_line = 10, without_columns = 13, no_location = 15;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto first = static_cast<uint8_t>(table[at]);
    if ((first & 0x80) == 0) continue;
    const int form = first >> 3 & 0xf;
    if (form > same_line && form < without_columns) line += form - same_line;
    if (form >= without_columns && form < no_location) line += signed_number(table.substr(at + 1));
    if ((offset -= int64_t{2} * ((first & 7) + 1)) < 0) return form == no_location ? 0 : line;
  }
  return 0;
}

}  // namespace

uint32_t line_at(LineFormat format, std::string_view table, int32_t first_line, int64_t offset) {
  const auto find = format == LineFormat::increments ? line_by_increments
                    : format == LineFormat::ranges   ? line_by_ranges
                                                     : line_by_locations;
  // A frame that has not begun is at its function's first line.
  const int64_t line = offset < 0 ? first_line : find(table, first_line, offset);
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

}  // namespace gpu_profile::cpython
