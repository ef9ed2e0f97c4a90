#include "core/model/wording.hpp"

#include <fmt/core.h>

#include <cmath>

namespace gpu_profile {

namespace {

// Each of the units is a thousand of the one before.
std::string three_digits(double value, const std::vector<const char*>& units) {
  size_t unit = 0;
  for (; unit + 1 < units.size() && std::abs(value) >= 999.5; ++unit) value /= 1000;
  const int decimals = unit == 0 || std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

std::string format_time(Time time) {
  return time == Time(0) ? "0" : three_digits(static_cast<double>(time.count()), {"ns", "us", "ms", "s"});
}

std::string format_long_time(Time time) {
  if (time < 10min) return format_time(time);
  return time < 1h ? fmt::format("{} min {} s", time / 1min, time % 1min / 1s)
                   : fmt::format("{} h {} min", time / 1h, time % 1h / 1min);
}

std::string format_bytes(double bytes) {
  return three_digits(bytes, {"B", "kB", "MB", "GB", "TB"});
}

std::string format_share(Time part, Time whole) {
  if (whole <= Time(0)) return "0%";
  return format_percent(100.0 * static_cast<double>(part.count()) / static_cast<double>(whole.count()));
}

std::string format_percent(double percent) {
  return percent <= 0 ? "0%" : percent < 0.5 ? "<1%" : fmt::format("{}%", std::llround(percent));
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string name_ranks(const std::vector<Rank>& ranks) {
  constexpr size_t longest = 100;
  std::vector<int> numbers;
  std::transform(ranks.begin(), ranks.end(), std::back_inserter(numbers), number);
  std::string list = format_ranges(numbers);
  if (list.size() > longest) list = list.substr(0, list.rfind(',', longest)) + ",...";
  return (parse_number<int>(list) ? "rank " : "ranks ") + list;
}

std::string name_hosts(const std::vector<std::string>& hosts) {
  constexpr size_t most = 6;
  if (hosts.size() <= most) return join(hosts, ", ");
  return fmt::format("{} and {} more", join({hosts.begin(), hosts.begin() + most}, ", "),
                     hosts.size() - most);
}

std::string command_text(const std::vector<std::string>& words) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && word.find_first_not_of(plain) == std::string::npos;
    quoted.push_back(is_plain ? word : "'" + join(split(word, '\''), R"('\'')") + "'");
  }
  return join(quoted, " ");
}

std::string listed(std::vector<std::string> items, const std::string& conjunction) {
  if (items.size() > 1) items.back() = conjunction + " " + items.back();
  return join(items, items.size() > 2 ? ", " : " ");
}

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string path_text(const RangePath& path) {
  return path.empty() ? "(no range)" : join(path, " > ");
}

std::string indented_name(const RangePath& path) {
  constexpr size_t longest = 48;
  return path.empty() ? path_text(path)
                      : std::string(2 * (path.size() - 1), ' ') + abridged(path.back(), longest);
}

std::string in_range(const RangePath& range) {
  return range.empty() ? "" : " in \"" + abridged(range.back(), 80) + "\"";
}

}  // namespace gpu_profile
