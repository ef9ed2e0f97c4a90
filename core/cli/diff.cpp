// gpu-profile diff
#include "core/report/diff.hpp"

#include <fmt/core.h>

#include "core/analysis/kernels/pass.hpp"
#include "core/base/self.hpp"
#include "core/base/statistics.hpp"
#include "core/cli/commands.hpp"
#include "core/pipeline/job_analyser.hpp"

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

NamedSummary summarise(const std::string& folder, const DiffArguments& arguments) {
  LocalExchange local;
  JobAnalyser analyser(recordings_in(folder), local);
  Summary summary = analyser.analyse(prepare_reading(analyser, folder, arguments.reading)).value();
  if (summary.totals.get<KernelTotals>().rows.empty())
    throw std::runtime_error(folder + " has no kernels to compare" +
                             (summary.problems.empty() ? "" : ". " + summary.problems[0].text));
  tell_of_missed_step(summary, folder);
  return {folder, std::move(summary)};
}

}  // namespace

int diff_command(const DiffArguments& arguments) {
  const double limit = parse_percentage(arguments.fail_above.value_or("0%"));
  const NamedSummary before = summarise(arguments.before, arguments);
  const NamedSummary after = summarise(arguments.after, arguments);
  print(arguments.json ? diff_json(before, after) : diff_text(before, after));
  if (!arguments.fail_above) return 0;
  if (!before.summary.steps || !after.summary.steps) {
    throw std::runtime_error("--fail-above compares steps, and " +
                             (before.summary.steps ? after : before).folder +
                             " has none; name their range with --step");
  }
  const double percent =
      100 * ratio(after.summary.steps->median - before.summary.steps->median, before.summary.steps->median);
  if (percent <= limit) return 0;
  tell_user(fmt::format("the median step is {:.1f}% slower, which is above {}%", percent, limit));
  return exit_slower;
}

}  // namespace gpu_profile
