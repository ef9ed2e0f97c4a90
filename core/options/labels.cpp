#include "core/options/labels.hpp"

#include <algorithm>

#include "core/base/secrets.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// The KEY of a text that starts with KEY=. Empty if it does not.
std::string_view leading_key(std::string_view text) {
  const size_t end = text.find_first_of("=,\"'()[]{}?&;\n");
  return end != std::string_view::npos && text[end] == '=' ? trim(text.substr(0, end)) : "";
}

// Takes a value in quotes from the start of `rest`, if there is one. Inside it, two quotes stand for one.
std::optional<std::string> take_quoted_label(std::string_view& rest) {
  if (!rest.starts_with('"') && !rest.starts_with('\'')) return std::nullopt;
  std::string value;
  for (size_t at = 1; at < rest.size(); value += rest[at++]) {
    if (rest[at] != rest[0]) continue;
    if (++at < rest.size() && rest[at] == rest[0]) continue;
    const std::string_view after = trim(rest.substr(at));
    if (!after.empty() && !after.starts_with(',')) break;
    rest = after;
    return value;
  }
  return std::nullopt;
}

std::string take_bare_label(std::string_view& rest) {
  size_t end = 0;
  for (; end < rest.size(); ++end) {
    if (const size_t kind = std::string_view("([{").find(rest[end]); kind != std::string_view::npos) {
      if (const size_t closed = rest.find(")]}"[kind], end); closed != std::string_view::npos) end = closed;
    }
    if (rest[end] != ',') continue;
    const size_t next = rest.find_first_not_of(", \t", end);
    if (next == std::string_view::npos || !leading_key(rest.substr(next)).empty()) break;
  }
  const std::string_view value = trim(rest.substr(0, end));
  rest.remove_prefix(end);
  return std::string(value);
}

}  // namespace

std::optional<Fields> parse_labels(std::string_view text) {
  Fields labels;
  for (size_t start = 0; (start = text.find_first_not_of(", \t")) != std::string_view::npos;) {
    const std::string_view key = leading_key(text.substr(start));
    if (key.empty()) return std::nullopt;
    text = trim(text.substr(text.find('=') + 1));
    const auto quoted = take_quoted_label(text);
    labels[without_secrets(key)] = without_secrets(key, quoted ? *quoted : take_bare_label(text));
  }
  return labels.empty() ? std::nullopt : std::optional(labels);
}

std::string merged_labels(std::string_view earlier, std::string_view later) {
  Fields labels = parse_labels(later).value_or(Fields());
  labels.merge(parse_labels(earlier).value_or(Fields()));
  std::vector<std::string> parts;
  for (const auto& [key, value] : labels)
    parts.push_back(key + "=\"" + join(split(value, '"'), "\"\"") + '"');
  return join(parts, ",");
}

}  // namespace gpu_profile
