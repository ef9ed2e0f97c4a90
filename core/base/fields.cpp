#include "core/base/fields.hpp"

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

std::string escape(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (plain.find(letter) != std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    plain += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

}  // namespace

std::string encode_fields(const Fields& fields) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : fields) parts.push_back(escape(name) + ":" + escape(value));
  return join(parts, "+");
}

Fields decode_fields(std::string_view text) {
  Fields fields;
  for (const std::string& part : split(text, '+')) {
    const size_t colon = part.find(':');
    if (colon != std::string::npos)
      fields[unescape(part.substr(0, colon))] = unescape(part.substr(colon + 1));
  }
  return fields;
}

std::string field(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? std::string() : found->second;
}

std::optional<int64_t> number_field(const Fields& fields, const std::string& name) {
  return parse_number<int64_t>(field(fields, name));
}

std::optional<Time> time_field(const Fields& fields, const std::string& name) {
  const auto count = number_field(fields, name);
  if (!count || *count > never.count() || *count < -never.count()) return std::nullopt;
  return Time(*count);
}

Fields fields_under(const Fields& fields, const std::string& prefix) {
  Fields under;
  for (auto at = fields.lower_bound(prefix); at != fields.end() && at->first.starts_with(prefix); ++at) {
    under.emplace(at->first.substr(prefix.size()), at->second);
  }
  return under;
}

void add_fields_under(Fields& fields, const std::string& prefix, const Fields& added) {
  for (const auto& [name, value] : added) fields[prefix + name] = value;
}

}  // namespace gpu_profile
