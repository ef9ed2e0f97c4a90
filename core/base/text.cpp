#include "core/base/text.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

namespace gpu_profile {
namespace {

// The length of the character at the start of `text`, or 0 if it is malformed or steers a terminal.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | static_cast<char32_t>(next & 0x3f);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders_line = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < smallest[length] || code > 0x10ffff || surrogate || reorders_line ? 0 : length;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view bare_number(std::string_view text) {
  text = trim(text);
  return text.starts_with('+') && text.find_first_of("0123456789.") == 1 ? text.substr(1) : text;
}

std::string format_ranges(std::vector<int> numbers) {
  std::sort(numbers.begin(), numbers.end());
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] <= 1) ++last;
    runs.push_back(std::to_string(numbers[first]));
    if (numbers[last] > numbers[first]) runs.back() += "-" + std::to_string(numbers[last]);
  }
  return join(runs, ",");
}

std::optional<std::vector<int>> parse_ranges(std::string_view text) {
  constexpr int limit = 1 << 20;
  std::vector<std::pair<int, int>> runs;
  for (const std::string& run : split(trim(text), ',')) {
    const size_t dash = run.find('-');
    const auto first = parse_number<int>(run.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_number<int>(run.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= limit) return std::nullopt;
    runs.emplace_back(*first, *last);
  }
  std::sort(runs.begin(), runs.end());
  std::vector<int> numbers;
  for (const auto& [first, last] : runs) {
    for (int number = numbers.empty() ? first : std::max(first, numbers.back() + 1); number <= last; ++number)
      numbers.push_back(number);
  }
  return numbers;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", static_cast<unsigned char>(text[0]));
      shown += escape.data();
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string abridged(std::string text, size_t size) {
  if (text.size() <= size) return text;
  size_t end = size - 3;
  while (end > 0 && continues_character(text[end])) --end;
  return text.erase(end) + "...";
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool glob_matches(const std::string& glob, const char* name) {
  return glob == name || ::fnmatch(glob.c_str(), name, 0) == 0;
}

bool natural_less(const std::string& left, const std::string& right) {
  return ::strverscmp(left.c_str(), right.c_str()) < 0;
}

}  // namespace gpu_profile
