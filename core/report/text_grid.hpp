// Aligned columns and wrapped paragraphs, with which text is laid out for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"

namespace gpu_profile {

class TextGrid {
 public:
  // A heading that starts with '<' has a column aligned to the left; the others are aligned right.
  explicit TextGrid(std::vector<std::string> headings);

  // Cells are made printable, and very long ones are cut short.
  void add(std::vector<std::string> cells);

  // Each line is indented by two spaces.
  [[nodiscard]] std::string text() const;

 private:
  std::vector<bool> left_;
  std::vector<std::vector<std::string>> rows_;
};

// `text`, made printable, in lines of about 100 columns: the first after `lead`, the others below it.
std::string paragraph(std::string_view lead, std::string_view text);

}  // namespace gpu_profile
