// gpu-profile diff
#include "core/report/diff.hpp"

#include <filesystem>

#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/watch/judge_run.hpp"
#include "core/base/descriptor.hpp"
#include "core/base/progress.hpp"
#include "core/base/self.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/typed_values.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/report/diff_page.hpp"

namespace gpu_profile {
namespace {

constexpr int exit_slower = 3;

double parse_percentage(const std::string& text) {
  const std::string_view number = trim(text);
  const auto value =
      number.ends_with('%') ? parse_number<double>(number.substr(0, number.size() - 1)) : std::nullopt;
  if (!value || !std::isfinite(*value) || *value < 0)
    throw UsageError("--fail-above=" + text + " is not valid: it accepts a percentage such as 5%");
  return *value;
}

StepLimit limit_of(const DiffArguments& arguments) {
  StepLimit limit{lower_case(trim(arguments.by))};
  const std::vector<std::string> names = step_measure_names();
  if (std::find(names.begin(), names.end(), limit.measure) == names.end())
    throw UsageError("--by=" + arguments.by + " is not valid: it accepts one of " + join(names, ", "));
  if (arguments.fail_above) limit.percent = parse_percentage(*arguments.fail_above);
  return limit;
}

// DIR or DIR:WINDOW. A folder that exists under the whole name is meant as it is.
std::pair<std::string, Reading> side_named(const std::string& given, Reading reading) {
  std::error_code unknown;
  const size_t colon = given.rfind(':');
  if (colon == std::string::npos || colon == 0 || std::filesystem::is_directory(given, unknown))
    return {given, reading};
  const std::string folder = given.substr(0, colon);
  if (const auto window = parse_number<uint32_t>(given.substr(colon + 1))) {
    reading.window = window;
    return {folder, reading};
  }
  if (!std::filesystem::is_directory(folder, unknown)) return {given, reading};
  throw UsageError(given + " is not valid: after the colon it accepts the number of a window, as in " +
                   folder + ":1");
}

NamedSummary summarise(const std::string& given, const DiffArguments& arguments) {
  const auto [folder, reading] = side_named(given, arguments.reading);
  LocalExchange local;
  JobAnalyser analyser(recordings_in(folder), local);
  const std::optional<Window> window = prepare_reading(analyser, folder, reading);
  if (!window && is_watched_job(settings_of(analyser.inventory())))
    throw no_window_error(analyser, folder, "to compare");
  Summary summary = analyser.analyse(window).value();
  if (summary.totals.get<KernelTotals>().rows.empty())
    throw std::runtime_error(given + " has no kernels to compare" +
                             (summary.problems.empty() ? "" : ". " + summary.problems[0].text));
  tell_of_missed_step(summary, given);
  return {folder, std::move(summary), analyser.roster().windows.size() > 1};
}

}  // namespace

int diff_command(const DiffArguments& arguments) {
  const StepLimit limit = limit_of(arguments);
  const std::string page = arguments.page ? page_argument(*arguments.page, "gpu-profile-diff.html") : "";
  std::optional<ProgressStage> side(std::in_place, "profile A");
  const NamedSummary before = summarise(arguments.before, arguments);
  side.emplace("profile B");
  const NamedSummary after = summarise(arguments.after, arguments);
  side.reset();
  const ProfileComparison comparison{before, after, limit};
  print(arguments.json ? diff_json(comparison) : diff_text(comparison));
  if (arguments.page) {
    replace_file(page, diff_page(comparison));
    tell_user("page: " + page);
  }
  if (limit.percent && !comparison.difference.per_step) {
    throw std::runtime_error("--fail-above compares steps, and " +
                             (before.summary.steps ? arguments.after : arguments.before) +
                             " has none; name their range with --step");
  }
  for (const std::string& sentence : limit_sentences(comparison)) tell_user(sentence);
  return comparison.fails() ? exit_slower : 0;
}

}  // namespace gpu_profile
