#include "core/report/text.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/efficiency/class_times.hpp"
#include "core/analysis/memory/pass.hpp"
#include "core/analysis/passes.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/large_job_text.hpp"
#include "core/report/overview.hpp"
#include "core/report/run.hpp"
#include "core/report/stack_views.hpp"
#include "core/report/tables.hpp"
#include "core/report/text_grid.hpp"
#include "core/report/watch_tables.hpp"
#include "core/report/watch_text.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile {
namespace {

// The job's log has room for a few lines, and people act on the first findings.
constexpr size_t most_findings_in_log = 3;
constexpr size_t most_other_programs = 10;
constexpr size_t longest_command_in_title = 70;
// Below the text of a finding.
constexpr size_t indent_of_stack = 5;

std::string stacks_under(const Finding& finding) {
  const auto lines = [](const std::optional<Where>& where) {
    return where ? stack_lines(where->stack, where->frame, indent_of_stack) : "";
  };
  if (finding.stacks.empty()) return lines(finding.where);
  std::string text;
  for (const HungRanks& group : finding.stacks) {
    if (group.where)
      text += std::string(indent_of_stack, ' ') + capitalised(ranks_in_brief(group.ranks)) + ":\n" +
              lines(group.where);
  }
  return text;
}

std::string clock_phrase(const Summary& summary) {
  if (summary.clocks.size() <= 1) return "one clock";
  Time worst{0};
  for (const HostClock& clock : summary.clocks) {
    if (!clock.error) return "wall clocks";
    worst = std::max(worst, *clock.error);
  }
  return "clocks within " + format_time(worst);
}

std::string program_text(const Program& program, const RankGroup& ranks) {
  std::string text;
  for (const std::string& line : phase_lines(program, ranks)) text += paragraph("  ", line);
  for (const std::string& line :
       {shares_line(ranks), classes_line(ranks), memory_line(ranks), no_steps_sentence(program)})
    text += line.empty() ? "" : paragraph("  ", line);
  return text;
}

std::string findings_and_outlook(const Program& program, size_t most) {
  Findings told = program.findings;
  for (Finding& finding : told) finding.text = told_with_saving(finding, program);
  const std::string outlook = outlook_sentence(program);
  return findings_text(told, most) + (outlook.empty() ? "" : paragraph("  ", outlook));
}

// The job's log only says that there are some.
std::string hints_text(const Program& program, bool in_full) {
  if (program.hints.empty()) return "";
  if (!in_full) return "  summary.txt has " + counted(program.hints.size(), "hint") + " on the kernels.\n";
  std::string text;
  for (const Hint& hint : program.hints) text += paragraph("  Hint: ", hint.text);
  return text;
}

std::string program_name(size_t index, const Summary& summary, const RankGroup& ranks) {
  return fmt::format(
      "program {} of {}{}", index + 1, summary.programs.size(),
      command_of(ranks).empty() ? "" : ": " + abridged(command_of(ranks), longest_command_in_title));
}

std::string main_program_text(const Summary& summary, size_t most_findings) {
  const RankGroup ranks = summary.main_ranks();
  if (shares_line(ranks).empty() && summary.findings.empty())
    return summary.complete ? "  no GPU work fell inside the window\n" : "";
  const std::string nothing = summary.findings.empty() ? no_findings_text(summary) : "";
  return (summary.programs.size() > 1
              ? paragraph("  ", "the longest is " + program_name(summary.longest_program, summary, ranks))
              : "") +
         program_text(summary, ranks) + findings_and_outlook(summary, most_findings) +
         (nothing.empty() ? "" : paragraph("  ", nothing)) + hints_text(summary, most_findings == SIZE_MAX);
}

// The longest few, in their order.
std::string other_programs_text(const Summary& summary) {
  const std::vector<RankGroup> ranks = summary.ranks_by_program();
  std::vector<size_t> shown;
  for (size_t index = 0; index < summary.programs.size(); ++index) {
    if (index != summary.longest_program && !summary.programs[index].phases.empty()) shown.push_back(index);
  }
  std::stable_sort(shown.begin(), shown.end(), [&](size_t a, size_t b) {
    return summary.programs[a].span.length() > summary.programs[b].span.length();
  });
  const size_t left_out = shown.size() - std::min(shown.size(), most_other_programs);
  shown.resize(shown.size() - left_out);
  std::sort(shown.begin(), shown.end());
  std::string text;
  for (const size_t index : shown) {
    const Program& program = summary.programs[index];
    text += "\n" + paragraph("", capitalised(program_name(index, summary, ranks[index]))) +
            program_text(program, ranks[index]) + findings_and_outlook(program, SIZE_MAX) +
            hints_text(program, true);
  }
  return text +
         (left_out > 0 ? "\nsummary.json also has " + counted(left_out, "shorter program") + ".\n" : "");
}

std::string opening_text(const Summary& summary, size_t most_findings) {
  const WholeRun& run = whole_run_of(summary);
  const std::string alerts = most_findings == SIZE_MAX ? alerts_line(run) : brief_alerts_text(summary);
  std::string text;
  if (run.watch) text = watch_text(summary, most_findings) + alerts;
  if (is_watch_alone(summary)) {
    text += paragraph("  ", window_offer(summary));
  } else if (!summary.ranks.empty()) {
    text += "gpu-profile: " +
            (run.watch && summary.window ? fmt::format("window {}: ", summary.window->index) : "") +
            headline(summary) + "\n" + (run.change ? paragraph("  ", run.change->text) : "") +
            main_program_text(summary, most_findings) + (run.watch ? "" : alerts);
  }
  return text + problems_text(summary, summary.ranks.empty() ? "gpu-profile: " : "  ! ");
}

std::string steps_section(const std::optional<StepStatistics>& steps) {
  if (!steps) return "";
  std::string text = printable("Steps: " + format_count(steps->count) + ", from " + evidence_text(*steps));
  text = "\n" + text + "\n" +
         fmt::format("  mean {}, median {}; 80% between {} and {}; shortest {}, longest {}\n",
                     format_time(steps->mean), format_time(steps->median), format_time(steps->p10),
                     format_time(steps->p90), format_time(steps->min), format_time(steps->max));
  if (steps->warm_up > 0)
    text += fmt::format("  set apart as warm-up: the first {}, which took {}\n",
                        steps->warm_up == 1 ? "step" : counted(steps->warm_up, "step"),
                        format_time(steps->warm_up_time));
  std::vector<std::string> outliers;
  for (const auto& [index, length] : steps->outliers)
    outliers.push_back(fmt::format("step {} ({})", index, format_time(length)));
  if (!outliers.empty())
    text += paragraph("  ", counted(steps->outlier_count, "outlier") +
                                ", counting from step 0: " + join(outliers, ", ") +
                                (outliers.size() < steps->outlier_count ? ", ..." : ""));
  return text;
}

}  // namespace

std::string findings_text(const std::vector<Finding>& findings, size_t most) {
  std::string text;
  for (size_t index = 0; index < std::min(findings.size(), most); ++index) {
    text += paragraph(fmt::format("  {}. ", index + 1), findings[index].text);
    if (most == SIZE_MAX) text += stacks_under(findings[index]);
  }
  if (findings.size() > most)
    text += "  ... and " + counted(findings.size() - most, "smaller finding") + "\n";
  return text;
}

std::string headline(const Summary& summary) {
  std::set<Rank> ranks;
  std::set<std::string> hosts;
  uint64_t dropped = 0;
  // Work that was launched in the window may run long after it.
  Interval covered = summary.window ? summary.window->span : Interval();
  for (const RankSummary& rank : summary.ranks) {
    if (rank.gpu_time && rank.gpu_time->span) covered.end = std::max(covered.end, rank.gpu_time->span->end);
    ranks.insert(rank.identity.rank);
    hosts.insert(rank.process.host);
    dropped += rank.process.dropped;
  }
  const std::string losses = dropped > 0        ? counted(dropped, "record") + " dropped"
                             : summary.complete ? "nothing dropped"
                                                : "incomplete";
  const std::string layout =
      layout_text(summary.layout, summary.programs.size() > 1 ? static_cast<int>(summary.main_ranks().size())
                                                              : summary.expected_ranks);
  return fmt::format("{} of {} on {}{}, {}, {}, {}", format_count(ranks.size()),
                     counted(static_cast<uint64_t>(summary.expected_ranks), "rank"),
                     counted(hosts.size(), "node"), layout.empty() ? "" : " (" + layout + ")",
                     summary.window ? format_time(covered.length()) : "no window", clock_phrase(summary),
                     losses);
}

std::string brief_text(const Summary& summary) {
  return opening_text(summary, most_findings_in_log);
}

std::string summary_text(const Summary& summary) {
  std::string text = opening_text(summary, SIZE_MAX);
  if (summary.ranks.empty()) return text;
  text += "\n";
  if (summary.job.empty()) text += printable(summary.name) + ", outside any job. ";
  if (!summary.job.empty())
    text += printable(fmt::format("Job {}, step {} ({}). ", summary.job, summary.step, summary.name));
  if (summary.window) {
    text += fmt::format("Window {} from {} to {} after launch. ", summary.window->index,
                        format_time(summary.window->span.start), format_time(summary.window->span.end));
  }
  text.back() = '\n';
  text += run_text(summary.run) + all_alerts_text(whole_run_of(summary)) +
          job_tables_text(watch_tables(summary), summary) + table_text(windows_table(whole_run_of(summary)));
  if (is_watch_alone(summary)) return text;
  Tables tables = job_tables(summary);
  put_first(tables, {"iterations", "usage", "ranges", "framework_ranges", "range_counters", "gauges",
                     "communication", "pipelines", "collectives", "kernels"});
  return text + steps_section(summary.steps) + ranks_text(summary) + job_tables_text(tables, summary) +
         other_programs_text(summary);
}

std::string rank_text(const RankReport& report, const Program& program, Tables& tables,
                      const std::optional<Window>& window) {
  const RankSummary& rank = report.summary;
  const ProcessInfo& process = rank.process;
  std::string text = printable(fmt::format("Rank {} (by {}, attempt {}): {}process {}{}",
                                           number(rank.identity.rank), rank.source, rank.identity.attempt,
                                           process.program.empty() ? "" : process.program + ", ", process.pid,
                                           process.host.empty() ? "" : " on " + process.host)) +
                     "\n";
  if (window)
    text += fmt::format("Window from {} to {} after launch\n", format_time(window->span.start),
                        format_time(window->span.end));
  for (const auto& [kind, problem] : process.problems) text += paragraph("  ! ", problem);
  for (const auto& [kind, problem] : process.counter_problems) text += paragraph("  ! ", problem);
  if (process.dropped > 0)
    text += "  ! " + counted(process.dropped, "record") + " dropped; see summary.txt\n";
  if (!process.ended || process.damaged)
    text += "  ! The recording is cut short or damaged; see summary.txt\n";
  if (process.reduced)
    text += "  --gpu-profile-ranks leaves this rank out, so it has no ranges and no kernels by name.\n";
  text += findings_text(report.findings, SIZE_MAX) + table_text(placement_table(rank)) +
          steps_section(report.steps);
  if (rank.steady.span && !program.scope().empty())
    text += table_text(time_parts_table("GPU time" + program.scope(), rank.steady));
  if (rank.gpu_time)
    text += table_text(
        time_parts_table(program.scope().empty() ? "GPU time" : "GPU time in all", *rank.gpu_time));
  for (const DeviceTime& gpu : rank.gpus) {
    if (rank.gpus.size() > 1 && gpu.gpu_time)
      text += table_text(time_parts_table(fmt::format("GPU {} alone", gpu.gpu.ordinal), *gpu.gpu_time));
  }
  put_first(tables, {"ranges", "framework_ranges", "collectives", "rank_counters", "range_counters",
                     "kernel_counters", "gauges", "kernel_table"});
  return text + tables_text(tables);
}

}  // namespace gpu_profile
