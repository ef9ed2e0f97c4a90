#include "core/options/options.hpp"

#include <array>
#include <stdexcept>

#include "core/options/output_pattern.hpp"
#include "core/options/quantities.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

bool apply_extras(std::string_view value, Settings& settings) {
  for (const std::string& extra : split(lower_case(value), ',')) {
    if (trim(extra) != "none") return false;
    settings.off = true;
  }
  return true;
}

bool apply_output(std::string_view value, Settings& settings) {
  if (value.empty() || !expand_output_pattern(value, {})) return false;
  settings.output = value;
  return true;
}

bool apply_start(std::string_view value, Settings& settings) {
  const auto delay = lower_case(value) == "launch" ? Time(0) : parse_duration(value);
  if (delay) settings.start_delay = *delay;
  return delay.has_value();
}

bool apply_stop(std::string_view value, Settings& settings) {
  if (lower_case(value) == "exit") return true;
  const auto duration = parse_duration(value);
  if (!duration || *duration == Time(0)) return false;
  settings.duration = duration;
  return true;
}

bool apply_max_size(std::string_view value, Settings& settings) {
  const auto size = parse_size(value);
  if (size) settings.max_size = *size;
  return size.has_value();
}

bool apply_bind(std::string_view value, Settings& settings) {
  const std::string mode = lower_case(value);
  if (mode == "single") settings.bind = BindMode::single;
  if (mode == "none") settings.bind = BindMode::none;
  return mode == "near" || mode == "single" || mode == "none";
}

constexpr std::array options{
    Option{extras_option.data(), "gpu-profile", "EXTRAS",
           "Record the GPU work of every rank and report on it. '=none' turns it off.",
           "no value, or none to turn profiling off", apply_extras},
    Option{"output", "gpu-profile-output", "DIR",
           "Folder for the profile, with %j %s %x %A %a %u %% (default: gpu-profile-%j.%s).",
           "a folder name in which % is followed by j, s, x, A, a, u or %", apply_output},
    Option{"start", "gpu-profile-start", "WHEN", "Start at launch (default), or after a delay such as 90s.",
           "launch, or a delay with a unit such as 500ms, 90s, 5m or 2h", apply_start},
    Option{"stop", "gpu-profile-stop", "WHEN", "Stop at exit (default), or after a duration such as 30s.",
           "exit, or a duration above zero with a unit such as 500ms, 90s, 5m or 2h", apply_stop},
    Option{"max-size", "gpu-profile-max-size", "SIZE",
           "Stop all ranks' recording when one reaches this size (default: 256M).",
           "a size with a unit such as 512K, 64M or 2G", apply_max_size},
    Option{"bind", "gpu-profile-bind", "MODE",
           "near: bind each task near its GPU (default); single: also hide the other GPUs; none.",
           "near, single or none", apply_bind},
};

}  // namespace

std::span<const Option> all_options() {
  return options;
}

const Option* find_option(std::string_view name) {
  for (const Option& option : options) {
    if (name == option.name) return &option;
  }
  return nullptr;
}

void give_option(GivenOptions& given, const Option& option, std::string_view value,
                 std::string_view spelling) {
  if (Settings scratch; !option.apply(value, scratch)) {
    throw std::invalid_argument(std::string(spelling) + "=" + std::string(value) +
                                " is not valid: it accepts " + option.accepts);
  }
  if (!parse_settings(given).off) given[option.name] = value;
}

Settings parse_settings(const GivenOptions& given) {
  Settings settings;
  for (const auto& [name, value] : given) {
    if (const Option* option = find_option(name)) option->apply(value, settings);
  }
  return settings;
}

}  // namespace gpu_profile
