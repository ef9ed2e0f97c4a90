#include "core/cli/typed_values.hpp"

#include <filesystem>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/session/typed_path.hpp"

namespace gpu_profile {
namespace {

std::string path_argument(const std::string& value) {
  try {
    return expand_home(std::string(trim(value)));
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

std::string decimal_argument(const std::string& option, const std::string& value) {
  if (value.empty()) return value;
  const auto number = parse_number<uint32_t>(value);
  if (!number) throw UsageError(option + "=" + value + " is not valid: it accepts a whole number from 1");
  return std::to_string(*number);
}

std::string input_argument(const std::string& value) {
  std::error_code error;
  return std::filesystem::exists(value, error) ? value : path_argument(value);
}

std::string output_argument(const std::string& value, const std::string& name_inside) {
  std::string path = path_argument(value);
  if (path.empty() || path == "-") return path;
  if (!is_folder_to_fill(path, std::filesystem::current_path())) {
    // "new/." is "new/".
    return path.ends_with("/.") || path.ends_with("/..") ? normal_path(path) + "/" : path;
  }
  std::string inside = normal_path(path + "/" + name_inside);
  tell_user(normal_path(path) + " is a folder; writing to " + inside);
  return inside;
}

}  // namespace gpu_profile
