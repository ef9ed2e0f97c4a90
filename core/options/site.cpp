#include "core/options/site.hpp"

#include <stdexcept>

#include "core/options/quantities.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

template <class Value>
Value require(const std::optional<Value>& value, const std::string& argument, const char* accepts) {
  if (!value) throw std::invalid_argument(argument + " is not valid: it accepts " + accepts);
  return *value;
}

std::optional<bool> parse_yes_or_no(const std::string& word) {
  if (word == "yes" || word == "true" || word == "on" || word == "1") return true;
  if (word == "no" || word == "false" || word == "off" || word == "0") return false;
  return std::nullopt;
}

void remove_counters(GivenOptions& given) {
  given.erase("counters");
  given.erase("counter-period");
  std::vector<std::string> extras = split(lower_case(field(given, std::string(extras_option))), ',');
  std::erase_if(extras, [](const std::string& extra) { return trim(extra) == "counters"; });
  given[std::string(extras_option)] = join(extras, ",");
}

void apply_argument(const std::string& argument, Site& site) {
  constexpr std::string_view default_prefix = "default.";
  constexpr std::string_view agent_prefix = "agent-env.";
  const size_t equals = argument.find('=');
  const std::string key = argument.substr(0, equals);
  const std::string value = equals == std::string::npos ? "" : argument.substr(equals + 1);
  const Option* option =
      key.starts_with(default_prefix) ? find_option(key.substr(default_prefix.size())) : nullptr;

  if (option != nullptr) {
    GivenOptions defaults = site.defaults;
    give_option(defaults, *option, value, key);
    if (parse_settings(defaults).off) throw std::invalid_argument(argument + " cannot turn profiling off");
    site.defaults = defaults;
  } else if (key == "max.size" || key == "max.job-size") {
    (key == "max.size" ? site.max_size : site.max_job_size) =
        require(parse_size(value), argument, "a size with a unit such as 2G");
  } else if (key == "allow.counters") {
    site.allows_counters = require(parse_yes_or_no(lower_case(value)), argument, "yes or no");
  } else if (key == "finish-timeout") {
    site.finish_timeout = require(parse_duration(value), argument, "a duration with a unit such as 30s");
  } else if (key.starts_with(agent_prefix) && key != agent_prefix) {
    site.agent_environment[key.substr(agent_prefix.size())] = value;
  } else {
    throw std::invalid_argument(key + " is not a setting; see gpu-profile-admin(8)");
  }
}

}  // namespace

Site parse_site(const std::vector<std::string>& arguments) {
  Site site;
  for (const std::string& argument : arguments) {
    try {
      apply_argument(argument, site);
    } catch (const std::invalid_argument& error) {
      site.complaints.push_back(std::string("ignoring a setting in plugstack.conf: ") + error.what());
    }
  }
  return site;
}

GivenOptions apply_site(const Site& site, GivenOptions given, std::vector<std::string>& notes) {
  const std::string chosen_size = field(given, "max-size");
  // A site's choice of metrics is for those who ask for counters.
  const bool asked_for_counters = parse_settings(given).counters;
  for (const auto& [name, value] : site.defaults) {
    // The bare option has chosen no extras.
    if (name == extras_option && field(given, name).empty()) given.erase(name);
    if (asked_for_counters || !name.starts_with("counter")) given.emplace(name, value);
  }
  if (!site.allows_counters && parse_settings(given).counters) {
    remove_counters(given);
    notes.emplace_back(
        "this site does not allow counters (allow.counters in plugstack.conf); tracing without them");
  }
  if (site.max_size && parse_settings(given).max_size > *site.max_size) {
    given["max-size"] = format_size(*site.max_size);
    if (!chosen_size.empty()) {
      notes.push_back("a maximum size of " + chosen_size + " is more than this site allows; using " +
                      format_size(*site.max_size));
    }
  }
  return given;
}

}  // namespace gpu_profile
