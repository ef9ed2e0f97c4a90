#include "core/cli/typed_values.hpp"

#include <filesystem>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/options/options.hpp"
#include "core/options/quantities.hpp"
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

std::string page_argument(const std::string& value, const std::string& name_inside) {
  std::error_code unknown;
  std::string path = output_argument(value, name_inside);
  if (std::filesystem::is_directory(path, unknown)) path += "/" + name_inside;
  if (path.empty() || path == "-") throw UsageError("--page needs the name of a file");
  if (const auto folder = std::filesystem::path(path).parent_path();
      !folder.empty() && !std::filesystem::is_directory(folder, unknown))
    throw UsageError("--page=" + value + " is not valid: there is no folder " + folder.string());
  const std::string ending = lower_case(std::filesystem::path(path).extension().string());
  if (std::filesystem::exists(path, unknown) && ending != ".html" && ending != ".htm")
    throw UsageError("--page would replace " + path +
                     ", which is not a page; give a name that ends in .html");
  return path;
}

Interval span_option(const std::string& from_option, const std::optional<std::string>& from,
                     const std::string& to_option, const std::optional<std::string>& to) {
  const auto instant = [](const std::string& option, const std::string& value) {
    const auto time = parse_number<double>(value) == 0 ? Time(0) : parse_duration(value);
    if (!time) {
      throw UsageError(option + "=" + value +
                       " is not valid: it accepts a time after the launch such as 90s, 1.5m or 250ms, or 0");
    }
    return *time;
  };
  const Interval span{from ? instant(from_option, *from) : Time(0), to ? instant(to_option, *to) : never};
  if (span.start >= span.end) {
    throw UsageError(from_option + "=" + from.value_or("0") + " is not before " + to_option + "=" +
                     to.value_or("") + "; both count from the launch");
  }
  // On wall clocks a rank may seem to start before the launch.
  return {span.start == Time(0) ? -never : span.start, span.end};
}

}  // namespace gpu_profile
