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
    const std::string_view name = trim(extra);
    if (name != "none" && name != "containers" && name != "mpi") return false;
    (name == "none" ? settings.off : name == "mpi" ? settings.mpi : settings.containers) = true;
  }
  return true;
}

bool apply_output(std::string_view value, Settings& settings) {
  if (value.empty() || !expand_output_pattern(value, {})) return false;
  settings.output = value;
  return true;
}

// "GLOB" or "GLOB@N". A name with an @ of its own needs the @N.
std::optional<RangeTrigger> parse_range_trigger(std::string_view text) {
  const size_t at = text.rfind('@');
  const auto occurrence =
      at == std::string_view::npos ? 1 : parse_number<uint64_t>(text.substr(at + 1)).value_or(0);
  if (occurrence == 0 || text.substr(0, at).empty()) return std::nullopt;
  return RangeTrigger{std::string(text.substr(0, at)), occurrence};
}

bool apply_start(std::string_view value, Settings& settings) {
  if (constexpr std::string_view prefix = "nvtx:"; lower_case(value).starts_with(prefix)) {
    settings.start_range = parse_range_trigger(value.substr(prefix.size()));
    return settings.start_range.has_value();
  }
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

bool apply_step(std::string_view value, Settings& settings) {
  settings.step = value;
  return !value.empty();
}

bool apply_bind(std::string_view value, Settings& settings) {
  const std::string mode = lower_case(value);
  if (mode == "single") settings.bind = BindMode::single;
  if (mode == "none") settings.bind = BindMode::none;
  return mode == "near" || mode == "single" || mode == "none";
}

constexpr std::array options{
    Option{extras_option.data(), "gpu-profile", "EXTRAS",
           "Record the GPU work of every rank and report on it. Extras: mpi, containers, or none for off.",
           "no value, a comma-separated list of mpi and containers, or none to turn profiling off",
           apply_extras},
    Option{"output", "gpu-profile-output", "DIR",
           "Folder for the profile, with %j %s %x %A %a %u %% (default: gpu-profile-%j.%s).",
           "a folder name in which % is followed by j, s, x, A, a, u or %", apply_output},
    Option{"start", "gpu-profile-start", "WHEN",
           "Start at launch (default), after a delay such as 90s, or at a range: nvtx:GLOB[@N].",
           "launch, a delay with a unit such as 500ms, 90s, 5m or 2h, or nvtx:GLOB[@N] with N from 1",
           apply_start},
    Option{"stop", "gpu-profile-stop", "WHEN", "Stop at exit (default), or after a duration such as 30s.",
           "exit, or a duration above zero with a unit such as 500ms, 90s, 5m or 2h", apply_stop},
    Option{"max-size", "gpu-profile-max-size", "SIZE",
           "Stop all ranks' recording when one reaches this size (default: 256M).",
           "a size with a unit such as 512K, 64M or 2G", apply_max_size},
    Option{"step", "gpu-profile-step", "GLOB", "The NVTX range that is one step (default: detected).",
           "the name of a range, which may have * and ?", apply_step},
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
