// Follows the structure of JSON by its punctuation alone, which is much faster than parsing it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpu_profile {

// A bit for each quote, backslash, bracket, colon and comma among the 64 bytes at `bytes`.
inline uint64_t punctuation_mask(const char* bytes) {
  using Lanes = unsigned char __attribute__((vector_size(16)));
  uint64_t mask = 0;
  for (size_t offset = 0; offset < 64; offset += sizeof(Lanes)) {
    Lanes lanes;
    std::memcpy(&lanes, bytes + offset, sizeof lanes);
    const Lanes folded = lanes | 0x20;  // square brackets become curly
    const auto halves =
        std::bit_cast<std::array<uint64_t, 2>>(((lanes == '"') | (lanes == '\\') | (folded == '{') |
                                                (folded == '}') | (lanes == ':') | (lanes == ',')) &
                                               1);
    constexpr uint64_t gather_low_bits = 0x0102040810204080;
    mask |= (halves[0] * gather_low_bits >> 56 | halves[1] * gather_low_bits >> 56 << 8) << offset;
  }
  return mask;
}

inline std::string_view after_space(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') text.remove_prefix(1);
  return text;
}

// Whether a string can have ended just before `rest`.
inline bool may_follow_string(std::string_view rest) {
  rest = after_space(rest);
  return rest.empty() || rest[0] == ':' || rest[0] == ',' || rest[0] == '}' || rest[0] == ']';
}

// Numbers and words need not be shown to it, so it also lets a missing value or a spare comma pass.
class JsonGrammar {
 public:
  // Takes a bracket, a colon, a comma, or the quote that opens a string. Returns whether that can come here.
  bool follow(char token) {
    const Due was = due_;
    if (token == '"') {
      due_ = was == Due::key ? Due::colon : Due::comma;
      return was == Due::key || was == Due::value;
    }
    if (token == ':') {
      due_ = Due::value;
      return was == Due::colon;
    }
    const bool in_object = (objects_ & 1) != 0;
    if (token == ',') {
      due_ = in_object ? Due::key : Due::value;
      return was != Due::colon;
    }
    if (token == '{' || token == '[') {
      objects_ = objects_ << 1 | (token == '{' ? 1 : 0);
      ++depth_;
      due_ = token == '{' ? Due::key : Due::value;
      return was == Due::value;
    }
    if (token != '}' && token != ']') return false;
    objects_ >>= 1;
    --depth_;
    due_ = Due::comma;
    return was != Due::colon && in_object == (token == '}');
  }

  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] bool awaits_key() const { return due_ == Due::key; }
  [[nodiscard]] bool awaits_value() const { return due_ == Due::value; }

 private:
  enum class Due : uint8_t { key, colon, value, comma };

  uint64_t objects_ = 0;  // a bit for each of the innermost 64 levels, set for an object
  int depth_ = 0;
  Due due_ = Due::value;
};

}  // namespace gpu_profile
