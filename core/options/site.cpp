#include "core/options/site.hpp"

#include <stdexcept>

#include "core/options/quantities.hpp"

namespace gpu_profile {
namespace {

template <class Value>
Value require(const std::optional<Value>& value, const std::string& argument, const char* accepts) {
  if (!value) throw std::invalid_argument(argument + " is not valid: it accepts " + accepts);
  return *value;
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
  given.insert(site.defaults.begin(), site.defaults.end());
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
