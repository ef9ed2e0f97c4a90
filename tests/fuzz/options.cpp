// The target "options": each line is a user's option ("--NAME=VALUE"), the job's name ("name=..."), a session
// as an environment has it ("session=..."), or else an argument in plugstack.conf.
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "core/options/output_pattern.hpp"
#include "core/options/quantities.hpp"
#include "core/session/session.hpp"
#include "core/session/window_plan.hpp"
#include "tests/fuzz/target.hpp"

namespace fuzz {
namespace {

using namespace gpu_profile;

void give(GivenOptions& given, const std::string& line) {
  const size_t equals = std::min(line.find('='), line.size());
  const Option* option = find_option(line.substr(2, equals - 2));
  if (option == nullptr) return;
  const GivenOptions before = given;
  try {
    give_option(given, *option, line.substr(std::min(equals + 1, line.size())), "--option");
  } catch (const std::invalid_argument& error) {
    require(given == before, "a refused value changes nothing");
    require(std::string_view(error.what()).starts_with("--option"), "a refusal names the option");
    require(std::string_view(error.what()).size() < 500, "a refusal is short");
  }
}

void use(const Session& session, const JobNames& names) {
  const std::string word = encode_fields(to_fields(session));
  require(word.find_first_of(" \t\n\"'\\$`;&|<>(){}[]*?!#~=,") == std::string::npos, "a session is one word");
  require(to_fields(to_session(decode_fields(word)).value()) == to_fields(session), "a session comes back");

  const Settings settings = parse_settings(session.options);
  require(sampling_period(settings) >= 100us && sampling_period(settings) <= 100ms, "the period is in range");
  require(parse_size(format_size(settings.max_size)) == settings.max_size, "a size comes back");
  if (settings.ranks)
    require(parse_ranges(format_ranges(*settings.ranks)) == settings.ranks, "ranks come back");
  glob_matches(settings.step.value_or(settings.start.glob), names.name.c_str());

  const std::string pattern = settings.output.value_or(std::string(default_output_pattern));
  const std::string folder = expand_output_pattern(pattern, names).value();
  require(std::count(folder.begin(), folder.end(), '/') <= std::count(pattern.begin(), pattern.end(), '/'),
          "a name adds no folder level");

  WindowPlan plan(settings);
  plan.advance(100us);
  for (const Window& window : plan.windows())
    require(window.span.start <= window.span.end, "windows are in order");
}

}  // namespace

void try_options(std::string_view input) {
  GivenOptions given;
  std::vector<std::string> arguments;
  JobNames names{"42", "batch", "job", "40", "2", "ada"};
  for (const std::string& line : split(input, '\n')) {
    if (line.starts_with("--")) {
      give(given, line);
    } else if (line.starts_with("name=")) {
      names.name = without_secrets(line.substr(5));
      command_without_secrets(split(line.substr(5), ' '), 100);
    } else if (!line.starts_with("session=")) {
      arguments.push_back(line);
    } else if (const auto session = to_session(decode_fields(line.substr(8)))) {
      use(*session, names);
    }
  }

  const Site site = parse_site(arguments);
  std::vector<std::string> notes;
  Session session;
  session.token = std::string(24, 'a');
  session.name = names.name;
  session.options = apply_site(site, given, notes);
  session.max_job_size = site.max_job_size;
  session.finish_timeout = site.finish_timeout;
  const Settings settings = parse_settings(session.options);
  require(settings.off == parse_settings(given).off, "a site turns profiling neither on nor off");
  require(site.allows_counters || !settings.counters, "a site can forbid counters");
  require(settings.max_size <= site.max_size.value_or(UINT64_MAX), "a site's size limit holds");
  use(session, names);
}

}  // namespace fuzz
