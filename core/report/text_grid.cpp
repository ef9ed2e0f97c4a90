#include "core/report/text_grid.hpp"

#include <algorithm>

namespace gpu_profile {
namespace {

size_t width_of(std::string_view text) {
  return text.size() - static_cast<size_t>(std::count_if(text.begin(), text.end(), continues_character));
}

}  // namespace

TextGrid::TextGrid(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    left_.push_back(heading.starts_with('<'));
    if (left_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void TextGrid::add(std::vector<std::string> cells) {
  constexpr size_t longest_cell = 160;  // one long name must not widen every row
  cells.resize(left_.size());
  for (std::string& cell : cells) cell = abridged(printable(cell), longest_cell);
  rows_.push_back(std::move(cells));
}

std::string TextGrid::text() const {
  std::vector<size_t> widths(left_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::string text;
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const size_t padding = widths[column] - width_of(row[column]);
      text.append(left_[column] ? 2 : 2 + padding, ' ')
          .append(row[column])
          .append(left_[column] ? padding : 0, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string paragraph(std::string_view lead, std::string_view text) {
  constexpr size_t columns = 104;  // about as wide as the tables
  std::string lines;
  std::string line(lead);
  for (const std::string& word : split(printable(text), ' ')) {
    if (line.size() > lead.size() && width_of(line) + width_of(word) >= columns) {
      lines += line + "\n";
      line.assign(lead.size(), ' ');
    }
    line += line.size() > lead.size() ? " " + word : word;
  }
  return lines + line + "\n";
}

}  // namespace gpu_profile
