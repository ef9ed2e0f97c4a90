#include "core/import/kineto/quotes.hpp"

#include <algorithm>
#include <vector>

#include "core/base/text.hpp"
#include "core/import/kineto/json_syntax.hpp"

namespace gpu_profile::kineto {
namespace {

// A bit for each key that an event can have; 0 for any other.
constexpr unsigned event_key_bit(std::string_view key) {
  constexpr std::array<std::string_view, 13> keys{"ph",   "name", "cat", "pid", "tid", "ts",   "dur",
                                                  "args", "id",   "s",   "bp",  "tts", "cname"};
  const auto index = static_cast<size_t>(std::find(keys.begin(), keys.end(), key) - keys.begin());
  return index < keys.size() ? 1U << index : 0;
}

bool take_token(std::string_view& text, char token) {
  text = after_space(text);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(1);
  return true;
}

// With its colon.
std::optional<std::string_view> take_key(std::string_view& text) {
  // No real key is nearly as long, and the search for its end must stay short.
  constexpr size_t longest_key = 1024;
  if (!take_token(text, '"')) return std::nullopt;
  const size_t end = text.substr(0, longest_key).find('"');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view key = text.substr(0, end);
  text.remove_prefix(end + 1);
  return take_token(text, ':') ? std::optional(key) : std::nullopt;
}

// Ends each string at the first quote after which the whole object makes sense, by trial and backtracking.
class QuoteSearch {
 public:
  QuoteSearch(std::string_view text, TracePart part, int64_t& budget)
      : text_(text), is_event_(part == TracePart::event), budget_(budget) {}

  // If `balanced`, no string with a quote in it ends while a bracket in it is open.
  std::optional<Mended> run(bool balanced) {
    // One hopeless event must not use up the budget of the whole trace.
    constexpr int64_t most_steps = 1 << 22;
    give_up_at_ = std::max<int64_t>(budget_ - most_steps, 0);
    strings_.clear();
    for (Place place;;) {
      const Outcome outcome = advance(place);
      if (outcome == Outcome::whole) return Mended{escaped(place.at), place.at};
      if (outcome == Outcome::string) strings_.push_back({place, place.at});
      while (!strings_.empty() && !lengthen(strings_.back(), balanced)) strings_.pop_back();
      if (strings_.empty()) return std::nullopt;
      place = strings_.back().start;
      place.at = strings_.back().next;
    }
  }

 private:
  enum class Outcome : uint8_t { string, whole, wrong };
  struct Place {
    size_t at = 0;
    JsonGrammar grammar;
    unsigned keys = 0, last_key = 0;  // of the event itself
  };
  struct String {
    Place start;  // behind its opening quote
    size_t next;  // behind the quote that is tried as its end
    int brackets = 0;
    bool has_quote = false, has_boundary = false, has_time = false;
    bool is_raw = false;  // it is not valid JSON as it stands
  };

  bool spend() { return --budget_ > give_up_at_; }

  // To the inside of the next string that is a value, or to the end of the object.
  Outcome advance(Place& place) {
    while (place.at < text_.size() && spend()) {
      const char letter = text_[place.at++];
      if (static_cast<unsigned char>(letter) <= ' ') continue;
      if (std::string_view("\"{}[]:,").find(letter) == std::string_view::npos) {
        if (!place.grammar.awaits_value()) return Outcome::wrong;
        continue;
      }
      const bool is_key = place.grammar.awaits_key();
      if (!place.grammar.follow(letter)) return Outcome::wrong;
      if (letter == '"' && !is_key) return Outcome::string;
      if (letter == '"' && !pass_key(place)) return Outcome::wrong;
      if (place.grammar.depth() == 0) return is_whole(place) ? Outcome::whole : Outcome::wrong;
    }
    return Outcome::wrong;
  }

  bool pass_key(Place& place) const {
    std::string_view rest = text_.substr(place.at - 1);
    const auto key = take_key(rest);
    if (!key) return false;
    place.at += key->size() + 1;
    if (!is_event_) return true;
    if (place.grammar.depth() > 1) return key != "ph";
    const unsigned bit = event_key_bit(*key);
    if ((place.keys & bit) != 0 || (bit == 0 && place.last_key == event_key_bit("name"))) return false;
    place.keys |= bit;
    place.last_key = bit;
    return true;
  }

  [[nodiscard]] bool is_whole(const Place& place) const {
    std::string_view rest = text_.substr(place.at);
    if (!is_event_) return after_space(rest).empty();
    return (place.keys & event_key_bit("pid")) != 0 &&
           (follows_event(rest) || (take_token(rest, ',') && take_token(rest, '{') && take_key(rest)));
  }

  // To the next quote that may end it.
  bool lengthen(String& string, bool balanced) {
    const Place& start = string.start;
    const bool is_free_text =
        !is_event_ || start.grammar.depth() > 1 || start.last_key == event_key_bit("name");
    for (bool after_backslash = false; string.next < text_.size() && spend();) {
      // Else it would swallow the next event, to make up for damage in its own.
      if (string.has_boundary && string.has_time) return false;
      if (string.has_quote && !is_free_text) return false;
      const char letter = text_[string.next++];
      const std::string_view rest = text_.substr(string.next);
      const bool is_escaped = after_backslash;
      after_backslash = letter == '\\' && !is_escaped;
      if (letter == '{' || letter == '[' || letter == '(') ++string.brackets;
      if (letter == '}' || letter == ']' || letter == ')') --string.brackets;
      if (letter == '}' && is_event_ && follows_event(rest)) string.has_boundary = true;
      if (letter != '"') continue;
      string.has_time = string.has_time || rest.starts_with("ts\"");
      const bool is_open = balanced && string.has_quote && string.brackets > 0;
      string.is_raw = string.has_quote || is_escaped;
      string.has_quote = string.has_quote || !is_escaped;
      if (!is_open && may_follow_string(rest)) return true;
    }
    return false;
  }

  [[nodiscard]] std::string escaped(size_t end) const {
    std::string json;
    size_t done = 0;
    for (const String& string : strings_) {
      if (!string.is_raw) continue;
      json += text_.substr(done, string.start.at - done);
      done = string.next - 1;
      for (const char letter : printable(text_.substr(string.start.at, done - string.start.at))) {
        if (letter == '"' || letter == '\\') json += '\\';
        json += letter;
      }
    }
    return json.append(text_.substr(done, end - done));
  }

  std::string_view text_;
  bool is_event_;
  int64_t& budget_;
  int64_t give_up_at_ = 0;
  std::vector<String> strings_;  // so far, in their order
};

}  // namespace

bool follows_event(std::string_view rest) {
  const bool has_comma = take_token(rest, ',');
  if (has_comma && take_token(rest, '{'))
    return take_token(rest, '}') || event_key_bit(take_key(rest).value_or("")) != 0;
  if (take_token(rest, ']')) {
    if (take_token(rest, ',')) return take_key(rest).has_value();
    take_token(rest, '}');
  }
  return after_space(rest).empty();
}

std::optional<Mended> mend_quotes(std::string_view text, TracePart part, int64_t& budget) {
  if (!after_space(text).starts_with('{')) return std::nullopt;
  QuoteSearch search(text, part, budget);
  // Most such strings are source code or JSON, whose brackets show where they do not end.
  auto mended = search.run(true);
  return mended ? mended : search.run(false);
}

}  // namespace gpu_profile::kineto
