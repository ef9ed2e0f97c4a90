// Taking text apart, and showing text that somebody else wrote.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_profile {

// The parts of `text` between separators. Empty text has none.
std::vector<std::string> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string lower_case(std::string_view text);

std::string_view trim(std::string_view text);

// `text` without the blanks around it, and without a plus sign before its first digit.
std::string_view bare_number(std::string_view text);

// The decimal number that is the whole of `text` but for those, if there is one and it fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = bare_number(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// "0-3,8" for the numbers 0, 1, 2, 3 and 8, given in any order.
std::string format_ranges(std::vector<int> numbers);

// The reverse of format_ranges, sorted. Nothing if `text` is no such list of numbers below 2^20.
std::optional<std::vector<int>> parse_ranges(std::string_view text);

// `text` as it is safe on a terminal: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

// `text` cut to at most `size` bytes, between characters, ending in "..." if it was cut.
std::string abridged(std::string text, size_t size);

inline bool continues_character(char byte) {
  return (byte & 0xc0) == 0x80;
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts);

// As a shell's pattern matches a whole name. A name with brackets matches itself too.
bool glob_matches(const std::string& glob, const char* name);

// Orders "n2" before "n10".
bool natural_less(const std::string& left, const std::string& right);

}  // namespace gpu_profile
