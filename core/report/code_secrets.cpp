#include "core/report/code_secrets.hpp"

#include <algorithm>

#include "core/base/secret_signs.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view word_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

// A string is judged by the most telling name before it in its line, such as API_KEY or "--token".
class CodeScanner {
 public:
  std::string without_secrets_in(std::string_view rest) {
    std::string kept;
    while (!rest.empty()) {
      const size_t word = std::min(rest.find_first_not_of(word_letters), rest.size());
      // A bare URL is in a comment, or in a string of several lines.
      if (rest[0] == '#' || rest.starts_with("//") || rest.substr(word).starts_with("://"))
        return kept + without_secrets(rest);
      if (word > 0) {
        kept += has_shape_of_key(rest.substr(0, word)) ? redacted : rest.substr(0, word);
        note_name(rest.substr(0, word));
        rest.remove_prefix(word);
      } else if (rest[0] == '"' || rest[0] == '\'') {
        size_t end = 1;
        while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
        end = std::min(end, rest.size());
        kept.append(1, rest[0])
            .append(string_without_secrets(rest.substr(1, end - 1)))
            .append(rest.substr(end, 1));
        rest.remove_prefix(std::min(end + 1, rest.size()));
      } else {
        kept += rest[0];
        rest.remove_prefix(1);
      }
    }
    return kept;
  }

 private:
  // In code, a plain "key" is that of a dictionary or of sorting.
  void note_name(std::string_view name) {
    secrecy_ = std::max(secrecy_, name == "key" ? Secrecy::if_random : secrecy_of(name));
  }

  std::string string_without_secrets(std::string_view text) {
    const bool names_variable =
        text.find_first_not_of(capitals) == std::string_view::npos && secrecy_of(text) != Secrecy::none;
    if (!names_variable && is_secret(secrecy_, text)) return std::string(redacted);
    if (text.find_first_not_of(word_letters) == std::string_view::npos) note_name(text);
    return without_secrets(text);
  }

  Secrecy secrecy_ = Secrecy::none;
};

}  // namespace

std::string code_without_secrets(std::string_view previous, std::string_view line) {
  CodeScanner scanner;
  if (const std::string start(trim(line)); start.starts_with('"') || start.starts_with('\''))
    scanner.without_secrets_in(previous);
  return scanner.without_secrets_in(line);
}

}  // namespace gpu_profile
