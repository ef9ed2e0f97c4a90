#include "core/report/diff.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/report/json.hpp"
#include "core/report/run.hpp"
#include "core/report/tables.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The text shows the largest changes of each kind, and JSON has all.
constexpr size_t most_changes = 10;
constexpr size_t longest_changed_name = 70;
constexpr size_t most_changed_findings = 5;
// A change of less than this part of the whole is left out of the text, as noise.
constexpr int whole_over_least_change = 500;
// Below this, the first sentence would print "0.0%".
constexpr double least_percent = 0.05;
// The mean gets a sentence when its change and the median's are this many points apart.
constexpr double points_between_mean_and_median = 5;
// The same training script, started again on the same GPU, has steps that differ by about this much.
constexpr double percent_between_runs = 5;

template <class Row>
void add_change_columns(TableOf<Row>& table, int decimals) {
  table.column("a_ns", "A", Unit::time, &Change::before);
  table.column("b_ns", "B", Unit::time, &Change::after);
  table.column("", "change", Unit::time, [](const Change& change) {
    return (change.by() > Time(0) ? "+" : "") + format_time(change.by());
  });
  table.column("", "", Unit::percent, [&](const Change& change) {
    return change.before == change.after ? ""
           : change.before == Time(0)    ? "new"
           : change.after == Time(0)     ? "gone"
                                         : fmt::format("{:+.{}f}%", change.percent(), decimals);
  });
}

Table changes_table(const char* name, const char* heading, const std::vector<Change>& changes, Time least) {
  const bool of_kernels = name == std::string_view("kernels");
  TableOf table(name, changes);
  table.column("name", heading, Unit::text, &Change::name).in_text_as([&](const Change& change) {
    return abridged(of_kernels ? shorten_kernel_name(change.name) : change.name, longest_changed_name);
  });
  add_change_columns(table, 0);
  table.in_json = true;
  const auto is_large = [&](const Change& change) { return std::chrono::abs(change.by()) >= least; };
  if (const auto large = static_cast<size_t>(std::count_if(changes.begin(), changes.end(), is_large));
      large > 0)
    table.text = {{"", std::min(large, most_changes), "", {"A", "B", "change", "", heading}}};
  return table;
}

Table sizes_table(const char* name, const char* heading, const std::vector<SizeChange>& changes) {
  TableOf table(name, changes);
  table.column("name", heading, Unit::text, &SizeChange::name);
  table.column("a_bytes", "A", Unit::bytes, &SizeChange::before);
  table.column("b_bytes", "B", Unit::bytes, &SizeChange::after);
  table.column("", "change", Unit::bytes, [](const SizeChange& change) {
    return (change.after > change.before   ? "+"
            : change.after < change.before ? "-"
                                           : "") +
           format_bytes(static_cast<double>(change.size()));
  });
  table.in_json = true;
  const auto changed =
      std::count_if(changes.begin(), changes.end(), [](const SizeChange& one) { return one.size() > 0; });
  if (changed > 0)
    table.text = {
        {"", std::min(static_cast<size_t>(changed), most_changes), "", {"A", "B", "change", heading}}};
  return table;
}

Tables change_tables(const Difference& difference) {
  const Time least = std::max(difference.whole.before / whole_over_least_change, Time(1));
  return {changes_table("parts", "GPU time", difference.parts, Time(0)),
          changes_table("host_ranges", "range, on the host", difference.host_ranges, least),
          changes_table("gpu_ranges", "range, on the GPU", difference.gpu_ranges, least),
          changes_table("host_framework_ranges", "PyTorch's range, on the host",
                        difference.host_framework_ranges, least),
          changes_table("gpu_framework_ranges", "PyTorch's range, on the GPU",
                        difference.gpu_framework_ranges, least),
          changes_table("collectives", "collective", difference.collectives, least),
          changes_table("classes", "class of kernel", difference.classes, least),
          changes_table("operators", "operator, on the GPU", difference.operators, least),
          changes_table("libraries", "library call, on the GPU", difference.libraries, least),
          changes_table("kernels", "kernel", difference.kernels, least),
          sizes_table("memory", "GPU memory, on the fullest rank", difference.memory),
          sizes_table("memory_lines", "held at the peak", difference.memory_lines)};
}

struct NoiseWords {
  const char* in_table;
  std::string doubt;  // a clause; empty if there is none
  std::optional<bool> is_within;
};

NoiseWords words_for(Noise noise) {
  switch (noise) {
    case Noise::too_few_steps:
      return {"too few steps to tell", "the steps are too few to tell that from noise", {}};
    case Noise::within: return {"within the noise", "that is within the noise", true};
    case Noise::rests_on_few_steps: return {"rests on part of the run", "that rests on part of the run", {}};
    case Noise::beyond: break;
  }
  return {"beyond the noise", "", false};
}

Table step_changes_table(const Difference& difference) {
  TableOf table("steps", difference.steps);
  table.column("name", "step", Unit::text, &StepChange::name);
  add_change_columns(table, 1);
  table
      .column("within_noise", "noise", Unit::text,
              [](const StepChange& step) { return words_for(step.noise).is_within; })
      .in_text_as([](const StepChange& step) { return words_for(step.noise).in_table; });
  table.is_known = difference.per_step;
  table.text = {{"", SIZE_MAX, "", {"A", "B", "change", "", "step", "noise"}}};
  return table;
}

Table iteration_changes_table(const Difference& difference) {
  return changes_table("iterations", "iteration", difference.iterations, Time(0));
}

std::string steps_text(const ProfileComparison& comparison) {
  const StepChange* step = comparison.difference.step_by(comparison.limit.measure);
  if (step == nullptr) return "";
  std::string text = "\n" + table_text(step_changes_table(comparison.difference));
  for (const std::string& caution : cautions_about(comparison)) text += paragraph("  ", caution);
  return text;
}

Json limit_json(const ProfileComparison& comparison) {
  const StepLimit& limit = comparison.limit;
  if (!limit.percent || !comparison.difference.per_step) return {};
  Json above = Json::array();
  for (const StepChange& step : comparison.difference.steps) {
    if (limit.is_exceeded_by(step)) above.push_back(step.name);
  }
  return {
      {"by", limit.measure}, {"percent", *limit.percent}, {"failed", comparison.fails()}, {"above", above}};
}

// The median hides what happens in a minority of the steps.
std::string means_apart(const Difference& difference, const Change& judged) {
  const StepChange* mean = difference.step_by("mean");
  if (mean == nullptr || std::abs(mean->percent() - judged.percent()) < points_between_mean_and_median)
    return "";
  return fmt::format("But the mean step went from {} to {} ({:+.0f}%): some steps changed more than most.\n",
                     format_time(mean->before), format_time(mean->after), mean->percent());
}

std::string changed_findings_text(const char* title, const Summary& side, const Summary& other) {
  const Findings own = findings_only_in(side, other);
  return own.empty() ? "" : std::string("\n") + title + "\n" + findings_text(own, most_changed_findings);
}

}  // namespace

std::string answer_text(const ProfileComparison& comparison) {
  const StepChange* step = comparison.difference.step_by(comparison.limit.measure);
  // A server's span depends on its requests.
  const std::vector<Change>& iterations = comparison.difference.iterations;
  const Change& judged = step != nullptr      ? *step
                         : iterations.empty() ? comparison.difference.whole
                                              : iterations[0];
  const double percent = judged.percent();
  const bool is_same = std::abs(percent) < least_percent;
  const std::string speed =
      is_same ? "as fast as"
              : fmt::format("{:.1f}% {} than", std::abs(percent), percent > 0 ? "slower" : "faster");
  const std::string doubt = step == nullptr || is_same ? "" : words_for(step->noise).doubt;
  return fmt::format("B is {} A: the {}{} went from {} to {}.{}\n", speed, judged.name,
                     step != nullptr ? " step" : "", format_time(judged.before), format_time(judged.after),
                     doubt.empty() ? "" : " " + capitalised(doubt) + ".") +
         (judged.name == "median" ? means_apart(comparison.difference, judged) : "");
}

std::string side_text(const NamedSummary& side) {
  const Summary& summary = side.summary;
  const size_t detailed = detailed_ranks(summary.main_ranks());
  std::vector<std::string> parts{side.folder};
  if (side.has_several_windows && summary.window)
    parts.push_back(fmt::format("window {}", summary.window->index));
  parts.push_back(
      counted(summary.main_ranks().size(), "rank") +
      (detailed < summary.main_ranks().size() ? fmt::format(" (kernels and ranges from {})", detailed) : ""));
  parts.push_back(summary.steps ? counted(summary.steps->count, "step") : "no steps");
  if (!summary.complete) parts.emplace_back("incomplete");
  return printable(join(parts, ", "));
}

Findings findings_only_in(const Summary& side, const Summary& other) {
  const auto are_alike = [](const Finding& a, const Finding& b) {
    if (std::tie(a.kind, a.cause, a.range) != std::tie(b.kind, b.cause, b.range)) return false;
    // The other kinds spread over many lines, of which chance may choose the one that is named.
    if (a.kind != "idle-gap" && a.kind != "straggler") return true;
    // One profile may lack the stacks. An edit moves lines, and a copy of the program has other paths.
    return (a.reason == b.reason || a.reason.empty() || b.reason.empty()) &&
           (!a.where || !b.where || a.where->frame.function == b.where->frame.function);
  };
  std::vector<Finding> own = side.findings;
  std::erase_if(own, [&](const Finding& finding) {
    return std::any_of(other.findings.begin(), other.findings.end(),
                       [&](const Finding& theirs) { return are_alike(finding, theirs); });
  });
  return own;
}

std::vector<std::string> cautions_about(const ProfileComparison& comparison) {
  const StepChange* step = comparison.difference.step_by(comparison.limit.measure);
  if (step == nullptr) return {};
  std::vector<std::string> cautions;
  const auto is_large_yet_unsure = [](const StepChange& one) {
    return one.noise != Noise::beyond && std::abs(one.percent()) >= percent_between_runs;
  };
  const std::vector<StepChange>& steps = comparison.difference.steps;
  if (std::any_of(steps.begin(), steps.end(), is_large_yet_unsure))
    cautions.emplace_back(
        "A large change may be real even if these steps cannot confirm it. Profile more steps to find out.");
  const bool is_one_run = comparison.before.folder == comparison.after.folder;
  if (!is_one_run && step->noise == Noise::beyond && std::abs(step->percent()) < percent_between_runs) {
    cautions.push_back(
        fmt::format("Two runs of one program can differ by about {}%, which the steps of "
                    "each do not show. Repeat both before you trust a change this small.",
                    percent_between_runs));
  }
  return cautions;
}

bool ProfileComparison::fails() const {
  const StepChange* step = difference.step_by(limit.measure);
  return step != nullptr && limit.is_exceeded_by(*step);
}

std::string diff_text(const ProfileComparison& comparison) {
  const auto& [before, after, limit, difference] = comparison;
  std::string changes;
  for (const Table& table : change_tables(difference)) {
    if (table.text) changes += "\n" + table_text(table);
  }
  return answer_text(comparison) + "A: " + side_text(before) + "\nB: " + side_text(after) + "\n" +
         run_changes_text(difference.run) + steps_text(comparison) +
         (difference.iterations.empty() ? "" : "\n" + table_text(iteration_changes_table(difference))) +
         (difference.per_step ? "\nTimes are means for one steady step of one rank.\n"
                              : "\nTimes are means for one rank.\n") +
         changes + changed_findings_text("New in B", after.summary, before.summary) +
         changed_findings_text("Gone in B", before.summary, after.summary);
}

std::string diff_json(const ProfileComparison& comparison) {
  const auto& [before, after, limit, difference] = comparison;
  const auto window_of = [](const NamedSummary& side) {
    return side.summary.window ? Json(side.summary.window->index) : Json();
  };
  return json_text({{"a", before.folder},
                    {"b", after.folder},
                    {"a_window", window_of(before)},
                    {"b_window", window_of(after)},
                    {"per_step", difference.per_step},
                    {"whole", table_json(changes_table("whole", "", {difference.whole}, Time(0)))[0]},
                    {"steps", table_json(step_changes_table(difference))},
                    {"iterations", table_json(iteration_changes_table(difference))},
                    {"limit", limit_json(comparison)},
                    {"run",
                     {{"a", run_json(before.summary.run)},
                      {"b", run_json(after.summary.run)},
                      {"changes", run_changes_json(difference.run)}}}},
                   change_tables(difference));
}

std::vector<std::string> limit_sentences(const ProfileComparison& comparison) {
  const StepLimit& limit = comparison.limit;
  std::vector<std::string> sentences;
  for (const StepChange& step : comparison.difference.steps) {
    if (!limit.is_exceeded_by(step) || (comparison.fails() && step.name != limit.measure)) continue;
    std::string text = fmt::format("the {} step is {:.1f}% slower, which is above {}%", step.name,
                                   step.percent(), limit.percent.value_or(0));
    if (const std::string doubt = words_for(step.noise).doubt; !doubt.empty()) text += ", though " + doubt;
    sentences.push_back(comparison.fails() ? text
                                           : fmt::format("the {} step passes, but {}; --by={} fails on that",
                                                         limit.measure, text, step.name));
  }
  return sentences;
}

}  // namespace gpu_profile
