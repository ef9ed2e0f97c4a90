#include "core/options/output_pattern.hpp"

#include <algorithm>
#include <climits>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

std::optional<std::string> value_of(char code, const JobNames& names) {
  switch (code) {
    case 'j': return names.job;
    case 's': return names.step;
    case 'x': return names.name;
    case 'A': return names.array_job;
    case 'a': return names.array_task;
    case 'u': return names.user;
    case '%': return "%";
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> expand_output_pattern(std::string_view pattern, const JobNames& names) {
  // sbatch pads its own file name patterns to at most this width.
  constexpr size_t widest_padding = 10;
  std::string path;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      path += pattern[at];
      continue;
    }
    const size_t code = pattern.find_first_not_of("0123456789", at + 1);
    auto value = code == std::string_view::npos ? std::nullopt : value_of(pattern[code], names);
    if (!value) return std::nullopt;
    const size_t width =
        std::min(parse_number<size_t>(pattern.substr(at + 1, code - at - 1)).value_or(0), widest_padding);
    if (parse_number<size_t>(*value) && value->size() < width) path.append(width - value->size(), '0');
    std::replace(value->begin(), value->end(), '/', '_');
    path += *value == ".." ? "__" : *value;
    at = code;
  }
  // A path this long cannot be made whether it is cut or not, but once cut it fits into the environment.
  path.resize(std::min<size_t>(path.size(), PATH_MAX));
  return path;
}

}  // namespace gpu_profile
