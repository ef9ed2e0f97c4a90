#include "core/export/json_text.hpp"

#include "core/base/text.hpp"

namespace gpu_profile::exporting {

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string json_members(std::span<const Argument> arguments) {
  std::string members;
  for (const Argument& argument : arguments) {
    if (!members.empty()) members += ',';
    members += json_string(argument.name) + ':';
    members += argument.text ? json_string(*argument.text) : std::to_string(argument.number);
  }
  return members;
}

}  // namespace gpu_profile::exporting
