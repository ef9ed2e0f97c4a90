#include "core/base/secret_signs.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Words that people choose are shorter than these runs of letters and digits, and keys are not. A UUID ends
// in a run of twelve.
constexpr size_t shortest_random_run = 12;
constexpr size_t shortest_random_letters = 20;
// A number this short is a count or a switch, and could guard nothing.
constexpr size_t longest_plain_number = 3;

// Each list has a blank before and after every word.
constexpr std::string_view password_endings =
    " password passwords passwd passphrase secret secrets credential credentials apikey accesskey secretkey "
    "privatekey authorization cookie webhook ";
constexpr std::string_view token_words = " auth bearer creds jwt pass pat pw pwd ";
// These may follow the word that tells, as in --token-value.
constexpr std::string_view filler_words = " b64 base64 header hex str string url val value ";
// The value of such a name only says where a secret is.
constexpr std::string_view place_words = " dir env file folder name path ";
// Before "token" or "pass", these show that a model's is meant.
constexpr std::string_view model_words =
    " audio backward blank bos class cls decoder end eod eof eos eot first forward image initializer "
    "instance "
    "last mask max min multi n new next num pad padding per placeholder prefix second sep single special "
    "start stop suffix think two unk video ";
// Before "key", these show that it is not the key of a dictionary.
constexpr std::string_view access_words =
    " access account admin anthropic api app auth aws azure client comet deploy encryption gemini hf "
    "huggingface licence license master neptune ngc openai priv private secret service session shared sign "
    "signing ssh subscription wandb ";
constexpr std::string_view hint_words = " auth key keys login sas sig signature token tokens ";
constexpr std::string_view switch_values = " false no none null off on true yes ";
constexpr std::string_view key_prefixes =
    " hf_ api_org_ sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- AKIA ASIA AIza "
    "ya29. xoxa- xoxb- xoxp- nvapi- wandb_v1_ gsk_ xai- r8_ pypi- npm_ dckr_pat_ dapi eyJ ";

bool is_listed(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

bool is_ascii_digit(char letter) {
  return letter >= '0' && letter <= '9';
}
bool is_ascii_upper(char letter) {
  return letter >= 'A' && letter <= 'Z';
}
bool is_ascii_lower(char letter) {
  return letter >= 'a' && letter <= 'z';
}

// "wandb.apiKey" has wandb, api and key.
std::vector<std::string> words_of_name(std::string_view name) {
  std::string spaced;
  for (char previous = 0; const char letter : name) {
    if (is_ascii_upper(letter) && is_ascii_lower(previous)) spaced += ' ';
    spaced += is_ascii_upper(letter) || is_ascii_lower(letter) || is_ascii_digit(letter) ? letter : ' ';
    previous = letter;
  }
  std::vector<std::string> words = split(lower_case(spaced), ' ');
  for (std::string& word : words) {
    if (!is_listed(filler_words, word)) word.erase(word.find_last_not_of("0123456789") + 1);
  }
  std::erase(words, "");
  return words;
}

// Also at the end of a longer word, as in PGPASSWORD.
bool means_password(const std::string& word) {
  for (size_t start = 0; start < word.size(); ++start) {
    if (word.size() - start < password_endings.size() && is_listed(password_endings, word.substr(start)))
      return true;
  }
  return false;
}

bool looks_random(std::string_view value) {
  size_t run = 0;
  bool has_digit = false;
  for (const char letter : value) {
    const bool goes_on = is_ascii_digit(letter) || is_ascii_upper(letter) || is_ascii_lower(letter);
    run = goes_on ? run + 1 : 0;
    has_digit = goes_on && (has_digit || is_ascii_digit(letter));
    if (run >= (has_digit ? shortest_random_run : shortest_random_letters)) return true;
  }
  return false;
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  std::vector<std::string> words = words_of_name(name);
  while (words.size() > 1 && is_listed(filler_words, words.back())) words.pop_back();
  if (words.empty() || words[0] == "no" || is_listed(place_words, words.back())) return Secrecy::none;
  const std::string& last = words.back();
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  if (means_password(last)) return Secrecy::always;

  const bool is_token = last.ends_with("token") || is_listed(token_words, last);
  const bool is_variable = std::none_of(name.begin(), name.end(), is_ascii_lower) && name[0] != '-' &&
                           name.find('.') == std::string_view::npos;
  if ((is_token && !is_listed(model_words, before)) || (last == "key" && (before.empty() || is_variable)) ||
      ((last == "key" || last == "keys" || last == "tokens") && is_listed(access_words, before)))
    return Secrecy::unless_switch;

  const auto hints = [](const std::string& word) {
    return is_listed(hint_words, word) || word.ends_with("key") || means_password(word);
  };
  return std::any_of(words.begin(), words.end(), hints) ? Secrecy::if_random : Secrecy::none;
}

bool is_secret(Secrecy secrecy, std::string_view value) {
  if (value.empty() || secrecy == Secrecy::none) return false;
  if (secrecy == Secrecy::if_random) return looks_random(value);
  const bool is_switch = is_listed(switch_values, lower_case(value)) ||
                         (value.size() <= longest_plain_number && parse_number<int>(value));
  return secrecy == Secrecy::always || !is_switch;
}

bool has_shape_of_key(std::string_view word) {
  if (!looks_random(word)) return false;
  const std::vector<std::string> prefixes = split(trim(key_prefixes), ' ');
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const std::string& prefix) { return word.starts_with(prefix); });
}

}  // namespace gpu_profile
