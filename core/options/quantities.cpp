#include "core/options/quantities.hpp"

#include <cmath>
#include <map>
#include <string>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// The decimal number at the start of `text` times the unit that follows it.
std::optional<double> parse_quantity(std::string_view text, const std::map<std::string, double>& units) {
  text = bare_number(text);
  const size_t unit_start = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(lower_case(trim(text.substr(unit_start))));
  const std::vector<std::string> parts = split(text.substr(0, unit_start), '.');
  if (unit == units.end() || parts.empty() || parts.size() > 2) return std::nullopt;
  const auto digits = parse_number<uint64_t>(join(parts, ""));
  if (!digits) return std::nullopt;
  double value = static_cast<double>(*digits) * unit->second;
  for (size_t decimals = parts.size() == 2 ? parts[1].size() : 0; decimals > 0; --decimals) value /= 10;
  return value;
}

}  // namespace

std::optional<Time> parse_duration(std::string_view text) {
  constexpr double day = 86400e9;
  // Ten years is longer than any job, and sums of such times are still far from overflowing.
  constexpr double longest_duration = 3653 * day;
  const auto nanoseconds =
      parse_quantity(text, {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", day}});
  if (!nanoseconds || *nanoseconds > longest_duration) return std::nullopt;
  return Time(std::llround(*nanoseconds));
}

std::optional<uint64_t> parse_size(std::string_view text) {
  // An exbibyte is more than any disk holds, and still converts safely to 64 bits.
  constexpr double largest_size = 0x1p60;
  std::map<std::string, double> units{{"b", 1}};
  double factor = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    factor *= 1024;
    for (const char* ending : {"", "b", "ib"}) units[prefix + ending] = factor;
  }
  const auto bytes = parse_quantity(text, units);
  if (!bytes || *bytes < 1 || *bytes > largest_size) return std::nullopt;
  return static_cast<uint64_t>(*bytes);
}

std::string format_size(uint64_t bytes) {
  std::string_view units = "BKMGT";
  for (; units.size() > 1 && bytes > 0 && bytes % 1024 == 0; bytes /= 1024) units.remove_prefix(1);
  return std::to_string(bytes) + units.front();
}

}  // namespace gpu_profile
