#include "core/options/site.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/base/text.hpp"
#include "core/options/labels.hpp"
#include "core/options/quantities.hpp"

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

// None of the site's defaults may open a window, bind a task, or add to the cost.
void reduce_to_watch(GivenOptions& given) {
  const Settings defaults = parse_settings(given);
  std::string& extras = given[std::string(extras_option)] = "watch";
  if (defaults.containers) extras += ",containers";
  if (defaults.no_stacks) extras += ",no-stacks";
  if (defaults.no_framework) extras += ",no-framework";
  for (const char* name : {"start", "stop", "windows"}) given.erase(name);
  given["bind"] = "none";
}

bool is_quote(char letter) {
  return letter == '"' || letter == '\'';
}

// Where the quote is that starts the whole setting or its value; npos if none does.
size_t opening_quote(std::string_view setting) {
  if (!setting.empty() && is_quote(setting[0])) return 0;
  const size_t value = setting.find('=') + 1;
  return value < setting.size() && is_quote(setting[value]) ? value : std::string_view::npos;
}

// Slurm cuts the line at every blank, knows no quotes, and leaves a carriage return in the last word.
// This puts KEY = VALUE and KEY="TWO WORDS" together again.
std::vector<std::string> settings_in(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (const std::string& argument : arguments) {
    if (!trim(argument).empty()) words.emplace_back(trim(argument));
  }
  std::vector<std::string> settings;
  for (auto next = words.begin(); next != words.end();) {
    std::string& setting = settings.emplace_back(*next++);
    if (next != words.end() && next->starts_with('=') && !has_any(setting, {"="})) setting += *next++;
    if (next != words.end() && setting.find('=') == setting.size() - 1 && !has_any(*next, {"="}))
      setting += *next++;
    const size_t quote = opening_quote(setting);
    if (quote == std::string::npos || setting.find(setting[quote], quote + 1) != std::string::npos) continue;
    const auto last = std::find_if(next, words.end(),
                                   [&](const std::string& word) { return word.ends_with(setting[quote]); });
    while (last != words.end() && next <= last) setting += " " + *next++;
  }
  return settings;
}

std::string unquoted(std::string setting) {
  const size_t quote = opening_quote(setting);
  if (quote == std::string::npos) return setting;
  if (quote + 1 == setting.size() || setting.back() != setting[quote])
    throw std::invalid_argument(setting + " is not valid: its quote is not closed at its end");
  setting.pop_back();
  return setting.erase(quote, 1);
}

bool is_loose_word(const std::string& word) {
  return word.starts_with('-') || !has_any(word, {"="});
}

void apply_argument(const std::string& argument, Site& site) {
  constexpr std::string_view default_prefix = "default.";
  constexpr std::string_view agent_prefix = "agent-env.";
  const size_t equals = argument.find('=');
  const std::string typed_key = argument.substr(0, equals);
  const std::string key = lower_case(typed_key);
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
  } else if (key == "always") {
    const std::string word = lower_case(value);
    const bool is_off = word == "none" || parse_yes_or_no(word) == false;
    site.watches_always =
        require(word == "watch" || is_off ? std::optional(!is_off) : std::nullopt, argument, "watch or none");
  } else if (key == "spool") {
    site.spool = require(value.starts_with('/') ? std::optional(value) : std::nullopt, argument,
                         "the absolute path of a folder");
  } else if (key == "finish-timeout") {
    site.finish_timeout = require(parse_duration(value), argument, "a duration with a unit such as 30s");
  } else if (key.starts_with(agent_prefix) && key != agent_prefix) {
    site.agent_environment[typed_key.substr(agent_prefix.size())] = value;
  } else if (key != extras_option && find_option(key) != nullptr) {
    throw std::invalid_argument(typed_key + " is not a setting; write default." + key);
  } else {
    throw std::invalid_argument(typed_key + " is not a setting; see gpu-profile-admin(8)");
  }
}

}  // namespace

Site parse_site(const std::vector<std::string>& arguments) {
  Site site;
  const std::vector<std::string> settings = settings_in(arguments);
  for (auto next = settings.begin(); next != settings.end();) {
    const std::string& setting = *next++;
    try {
      // Half of a command must not run in every user's name.
      if (lower_case(setting).starts_with("default.on-alert=") && next != settings.end() &&
          is_loose_word(*next)) {
        next = std::find_if_not(next, settings.end(), is_loose_word);
        throw std::invalid_argument(
            "default.on-alert is not valid: put the whole command in quotes of a kind that it does not "
            "contain");
      }
      apply_argument(unquoted(setting), site);
    } catch (const std::invalid_argument& error) {
      site.complaints.push_back(std::string("ignoring a setting in plugstack.conf: ") + error.what());
    }
  }
  return site;
}

bool is_unasked(const Site& site, const GivenOptions& given) {
  return site.watches_always && given.size() == given.count("hang-after") + given.count("on-alert");
}

GivenOptions apply_site(const Site& site, GivenOptions given, std::vector<std::string>& notes) {
  const bool unasked = is_unasked(site, given);
  const std::string chosen_size = field(given, "max-size");
  // A site's choice of metrics is for those who ask for counters.
  const bool asked_for_counters = parse_settings(given).counters;
  for (const auto& [name, value] : site.defaults) {
    // The bare option has chosen no extras.
    if (name == extras_option && field(given, name).empty()) given.erase(name);
    if (name == "label") given[name] = merged_labels(value, field(given, name));
    if (asked_for_counters || !name.starts_with("counter")) given.emplace(name, value);
  }
  if (unasked) reduce_to_watch(given);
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
