#include "core/base/secrets.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/secret_signs.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
constexpr std::string_view blank_letters = " \t\r\n";

bool is_plain_name(std::string_view word) {
  return !word.empty() && word.find_first_not_of(name_letters) == std::string_view::npos;
}

// Whether a value may follow it after a blank alone: "--token", "WANDB.API_KEY" or "Bearer", but not the
// "token" of a sentence.
bool takes_next_word(std::string_view name) {
  return name.starts_with('-') || name.find('_') != std::string_view::npos || lower_case(name) == "bearer" ||
         name == "login";
}

// As curl's options do, which take USER:PASSWORD.
bool takes_login(std::string_view option) {
  return option == "-u" || option == "--user";
}

// Where it starts, or 0 if there is none. To a container, the same options give UID:GID.
size_t password_in_login(std::string_view login) {
  const size_t colon = login.find(':');
  return colon == std::string_view::npos || parse_number<int>(login.substr(0, colon)) ? 0 : colon + 1;
}

// Goes through a text once, from one name to the next, and copies all but the secrets.
class SecretScanner {
 public:
  explicit SecretScanner(std::string_view text) : text_(text) {}

  std::string result() && {
    for (size_t start = first_of(name_letters, 0); start < text_.size();) {
      const size_t end = first_not_of(name_letters, start);
      if (has_shape_of_key(part(start, end))) {
        hide(start, end);
      } else if (text_.substr(end).starts_with("://")) {
        hide_login_of_url(end + std::string_view("://").size());
      } else {
        hide_value_of(start, end);
      }
      start = first_of(name_letters, std::max(end, copied_));
    }
    return kept_.append(text_.substr(copied_));
  }

 private:
  [[nodiscard]] std::string_view part(size_t start, size_t end) const {
    return text_.substr(start, end - start);
  }
  [[nodiscard]] size_t first_of(std::string_view letters, size_t from) const {
    return std::min(text_.find_first_of(letters, from), text_.size());
  }
  [[nodiscard]] size_t first_not_of(std::string_view letters, size_t from) const {
    return std::min(text_.find_first_not_of(letters, from), text_.size());
  }
  [[nodiscard]] bool has(size_t at, std::string_view letters) const {
    return at < text_.size() && letters.find(text_[at]) != std::string_view::npos;
  }

  void hide(size_t start, size_t end) {
    kept_.append(part(copied_, start)).append(redacted);
    copied_ = end;
  }

  // The user's name goes too, since some services take the token there.
  void hide_login_of_url(size_t start) {
    const std::string_view url = part(start, first_of(" \t\r\n\"'", start));
    const std::string_view host = url.substr(0, url.find_first_of("/?#"));
    const size_t colon = host.rfind(':');
    // What is no port is the start of a password with a slash in it.
    const bool is_cut = colon != std::string_view::npos && !parse_number<int>(host.substr(colon + 1));
    const size_t at = host.find('@') == std::string_view::npos && is_cut ? url.find('@') : host.rfind('@');
    if (at != std::string_view::npos) return hide(start, start + at);
    // The path of such a URL is all that it takes to post there.
    if ((host == "hooks.slack.com" || has_any(url, {"/api/webhooks/"})) && url.size() > host.size() + 1)
      hide(start + host.size() + 1, start + url.size());
  }

  // Where the value starts in NAME=V, "NAME": V, ["NAME"] = V, "--NAME", V and --NAME V. At the text's end if
  // the name has none.
  [[nodiscard]] size_t value_start(std::string_view name, size_t name_end) const {
    const size_t closed = first_not_of("\\\"']", name_end);
    const size_t next = first_not_of(blank_letters, closed);
    if (has(next, "=:") || (closed > name_end && has(next, ",") && takes_next_word(name)))
      return first_not_of(blank_letters, first_not_of("=", next + 1));
    const bool follows = next > closed && takes_next_word(name) && !text_.substr(next).starts_with("--");
    return follows ? next : text_.size();
  }

  // An unquoted value ends at a blank, or where the next item of a list starts.
  [[nodiscard]] size_t bare_value_end(size_t start) const {
    size_t end = start;
    for (; end < text_.size() && !has(end, blank_letters); ++end) {
      if (has(end, "\\")) ++end;
      if (!has(end, ",&;")) continue;
      const size_t after_name = first_not_of(name_letters, end + 1);
      if (after_name > end + 1 ? has(after_name, "=") : has(after_name, "\"'")) break;
    }
    end = std::min(end, text_.size());
    while (end > start && has(end - 1, "\\\"')]},;")) --end;
    return end;
  }

  // Without its quotes or brackets. One that is never closed goes on to the end.
  [[nodiscard]] std::pair<size_t, size_t> value_at(size_t start) const {
    if (has(start, "[{")) {
      size_t end = start + 1;
      for (int depth = 1; end < text_.size(); ++end) {
        depth += has(end, "[{") ? 1 : has(end, "]}") ? -1 : 0;
        if (depth == 0) break;
      }
      return {start + 1, end};
    }
    // Python's strings may have a letter before them.
    if (has(start, "bfr") && has(start + 1, "\"'")) return value_at(start + 1);
    // A string inside a string has backslashes before its quotes.
    const size_t quote = first_not_of("\\", start);
    if (!has(quote, "\"'")) return {start, bare_value_end(start)};
    const std::string_view mark = part(start, quote + 1);
    size_t end = quote + 1;
    while (end < text_.size() && !text_.substr(end).starts_with(mark)) end += has(end, "\\") ? 2 : 1;
    return {quote + 1, std::min(end, text_.size())};
  }

  void hide_value_of(size_t name_start, size_t name_end) {
    const std::string_view name = part(name_start, name_end);
    const size_t place = value_start(name, name_end);
    if (place == text_.size()) return;
    if (takes_login(name)) {
      const auto [start, end] = value_at(place);
      if (const size_t password = password_in_login(part(start, end)); password > 0)
        hide(start + password, end);
      return;
    }
    const bool signs_url = name_start > 0 && has(name_start - 1, "?&") &&
                           (lower_case(name) == "sig" || lower_case(name).ends_with("signature"));
    const Secrecy secrecy = signs_url ? Secrecy::always : secrecy_of(name);
    if (secrecy == Secrecy::none) return;
    auto [start, end] = value_at(place);
    const std::string scheme = lower_case(part(start, end));
    if (start == place && (scheme == "bearer" || scheme == "basic" || scheme == "token") && has(end, " ")) {
      std::tie(start, end) = value_at(first_not_of(" ", end));
    } else if (start == place && (lower_case(name) == "authorization" || lower_case(name) == "cookie")) {
      // These headers have several words.
      end = first_of("\\\"'\n", end);
    }
    if (is_secret(secrecy, part(start, end))) hide(start, end);
  }

  std::string_view text_;
  std::string kept_;
  size_t copied_ = 0;
};

// As "-c" and "-lc" do for a shell or for Python.
bool introduces_script(std::string_view word) {
  return word.starts_with('-') && !word.starts_with("--") && word.ends_with('c') && is_plain_name(word);
}

// In an argument NAME=VALUE the shell has taken the quotes away, so the value is all the rest.
std::string argument_without_secrets(std::string_view word) {
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos) return without_secrets(word);
  // Hydra's overrides may start with plus signs.
  const std::string_view name = word.substr(0, equals).substr(std::min(word.find_first_not_of('+'), equals));
  if (!is_plain_name(name) || has_shape_of_key(name)) return without_secrets(word);
  const std::string_view value = word.substr(equals + 1);
  if (takes_login(name)) return without_secrets(word);
  // As in --env=PASSWORD=VALUE.
  const std::string_view inner = value.substr(0, value.find('='));
  if (inner.size() < value.size() && is_plain_name(inner) && secrecy_of(name) == Secrecy::none &&
      is_secret(secrecy_of(inner), value.substr(inner.size() + 1)))
    return std::string(word.substr(0, equals + 1 + inner.size() + 1)).append(redacted);
  return std::string(word.substr(0, equals + 1)) + without_secrets(name, value);
}

}  // namespace

std::string without_secrets(std::string_view text) {
  return SecretScanner(text).result();
}

std::string without_secrets(std::string_view name, std::string_view value) {
  return is_secret(secrecy_of(name), value) ? std::string(redacted) : without_secrets(value);
}

std::vector<std::string> command_without_secrets(const std::vector<std::string>& words, size_t most_bytes) {
  std::vector<std::string> kept;
  Secrecy expected = Secrecy::none;
  std::string_view previous;
  for (const std::string& word : words) {
    // A token may start with a dash, but an option is not the value of the switch before it.
    const bool is_option = word.starts_with('-') && is_plain_name(word) &&
                           (word.size() == 2 || word.starts_with("--")) &&
                           !is_secret(Secrecy::if_random, word);
    const bool is_assignment = word.starts_with("--") && word.find('=') != std::string::npos;
    const bool is_value = !is_option && !is_assignment;
    const bool is_hidden = is_value && is_secret(expected, word);
    const size_t password = takes_login(previous) ? password_in_login(word) : 0;
    const std::string shown = is_hidden || password > 0     ? word.substr(0, password).append(redacted)
                              : introduces_script(previous) ? without_secrets(word)
                                                            : argument_without_secrets(word);
    if (shown.size() >= most_bytes) {
      kept.push_back(abridged(shown + "...", std::max(most_bytes, std::string_view("...").size())));
      break;
    }
    most_bytes -= kept.emplace_back(shown).size() + 1;
    // Some options take several keys.
    expected = is_hidden                                      ? Secrecy::if_random
               : is_plain_name(word) && takes_next_word(word) ? secrecy_of(word)
                                                              : Secrecy::none;
    previous = word;
  }
  return kept;
}

}  // namespace gpu_profile
