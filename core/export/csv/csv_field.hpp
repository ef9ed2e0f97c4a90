// One cell of a CSV file.
#pragma once

#include "core/base/text.hpp"

namespace gpu_profile::exporting {

// The text as one cell, which stays text in a spreadsheet. It has no line break.
inline std::string csv_field(std::string_view text) {
  std::string field = printable(text);
  // Spreadsheets take these for the start of a formula, in quotes too.
  if (trim(field).find_first_of("=+-@") == 0) field.insert(field.begin(), '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace gpu_profile::exporting
