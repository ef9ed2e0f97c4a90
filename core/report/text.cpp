#include "core/report/text.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/passes.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/run.hpp"
#include "core/report/tables.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// The job's log has room for a few lines, and people act on the first findings.
constexpr size_t most_findings_in_log = 3;
constexpr size_t longest_step_name = 60;

std::string clock_phrase(const Summary& summary) {
  if (summary.clocks.size() <= 1) return "one clock";
  Time worst{0};
  for (const HostClock& clock : summary.clocks) {
    if (!clock.error) return "wall clocks";
    worst = std::max(worst, *clock.error);
  }
  return "clocks within " + format_time(worst);
}

std::string time_line(const Summary& summary) {
  const Breakdown parts = summary.total_breakdown(summary.steps.has_value());
  if (sum_of(parts) == Time(0)) return summary.complete ? "  no GPU work fell inside the window\n" : "";
  std::vector<std::string> shares;
  for (const TimePart& part : parts) {
    if (part.is_shown())
      shares.push_back(fmt::format("{} {}", part.name, format_share(part.time, sum_of(parts))));
  }
  uint64_t kernels = 0;
  for (const RankSummary& rank : summary.ranks) kernels += rank.gpu_time ? rank.gpu_time->kernels : 0;
  const std::string lead = summary.steps ? fmt::format("step {} ({})", format_time(summary.steps->median),
                                                       counted(summary.steps->count, "step"))
                                         : counted(kernels, "kernel");
  return "  " + lead + ": " + join(shares, ", ") + "\n";
}

std::string opening_text(const Summary& summary, size_t most_findings) {
  std::string text;
  if (!summary.ranks.empty())
    text = "gpu-profile: " + headline(summary) + "\n" + time_line(summary) +
           findings_text(summary.findings, most_findings);
  for (const Problem& problem : summary.problems)
    text += paragraph(summary.ranks.empty() ? "gpu-profile: " : "  ! ", problem.text);
  return text;
}

std::string steps_section(const std::optional<StepStatistics>& steps) {
  if (!steps) return "";
  std::string text =
      "\nSteps: " + format_count(steps->count) +
      (steps->range.empty()
           ? ", from the repeating sequence of kernels"
           : printable(", from the range \"" + abridged(steps->range, longest_step_name) + "\"")) +
      "\n";
  text += fmt::format("  median {}, mean {}; 80% between {} and {}; shortest {}, longest {}\n",
                      format_time(steps->median), format_time(steps->mean), format_time(steps->p10),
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
  for (size_t index = 0; index < std::min(findings.size(), most); ++index)
    text += paragraph(fmt::format("  {}. ", index + 1), findings[index].text);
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
  return fmt::format(
      "{} of {} on {}, {}, {}, {}", format_count(ranks.size()),
      counted(static_cast<uint64_t>(summary.expected_ranks), "rank"), counted(hosts.size(), "node"),
      summary.window ? format_time(covered.length()) : "no window", clock_phrase(summary), losses);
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
  text += run_text(summary.run);
  Tables tables = job_tables(summary);
  put_first(tables, {"ranges", "range_counters", "gauges", "collectives", "kernels"});
  return text + steps_section(summary.steps) +
         table_text(ranks_table(summary.ranks, summary.total_breakdown(false), false)) + tables_text(tables);
}

std::string rank_text(const RankReport& report, Tables& tables, const std::optional<Window>& window) {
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
  if (rank.gpu_time) text += table_text(time_parts_table("GPU time", *rank.gpu_time));
  for (const DeviceTime& gpu : rank.gpus) {
    if (rank.gpus.size() > 1 && gpu.gpu_time)
      text += table_text(time_parts_table(fmt::format("GPU {} alone", gpu.gpu.ordinal), *gpu.gpu_time));
  }
  put_first(tables, {"ranges", "collectives", "rank_counters", "range_counters", "kernel_counters", "gauges",
                     "kernel_table"});
  return text + tables_text(tables);
}

}  // namespace gpu_profile
