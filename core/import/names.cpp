#include "core/import/names.hpp"

#include <filesystem>

#include "core/base/text.hpp"

namespace gpu_profile::importing {

std::optional<int> number_in_name(const std::string& file_name, std::string_view word) {
  const std::string name = lower_case(file_name);
  for (size_t at = 0; (at = name.find(word, at)) != std::string::npos;) {
    const bool starts_word = at == 0 || name[at - 1] < 'a' || name[at - 1] > 'z';
    at += word.size();
    if (at < name.size() && std::string_view("-_= ").find(name[at]) != std::string_view::npos) ++at;
    const auto number = parse_number<int>(name.substr(at, name.find_first_not_of("0123456789", at) - at));
    if (number && *number < most_ranks && starts_word) return number;
  }
  return std::nullopt;
}

std::optional<int> rank_in_path(const std::string& path) {
  const std::filesystem::path file(path);
  const std::optional<int> own = number_in_name(file.filename(), "rank");
  return own ? own : number_in_name(file.parent_path().filename(), "rank");
}

std::string usable_host_name(const std::string& name) {
  // A file's name has room for 255 bytes in all, and a leading dot would hide it.
  constexpr size_t longest = 200;
  std::string usable = printable(name.substr(0, longest)).substr(0, longest);
  return usable.erase(0, usable.find_first_not_of('.'));
}

}  // namespace gpu_profile::importing
