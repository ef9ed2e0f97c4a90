#include <fmt/core.h>

#include <set>

#include "core/model/wording.hpp"
#include "core/report/breakdown.hpp"
#include "core/report/counters.hpp"
#include "core/report/sections.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

KernelTotal sum_of(const KernelTotals& kernels) {
  KernelTotal sum;
  for (const auto& [name, kernel] : kernels) sum += kernel;
  return sum;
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

std::string time_line(const Summary& summary) {
  const Breakdown parts = total_breakdown(summary, summary.steps.has_value());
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

std::string range_totals(const Summary& summary) {
  std::vector<RangeRow> rows;
  for (const auto& [path, range] : summary.totals.ranges_in_order()) {
    const RangeTimes& sum = range.times;
    const auto ranks = static_cast<int64_t>(range.ranks);
    rows.push_back({path,
                    {sum.calls / range.ranks, sum.cpu / ranks, sum.gpu / ranks, sum.gpu_span / ranks,
                     sum.kernels / range.ranks, sum.helper_kernels},
                    {},
                    range.counters});
  }
  CounterValues all;
  for (const RankSummary& rank : summary.ranks) all += rank.counters;
  std::string counters =
      range_counter_table("Hardware counters for one call of each range, over all ranks", rows, 30);
  if (counters.empty())
    counters = counter_table("Hardware counters for the average rank", "", {{"all work", all}});
  return ranges_section("Ranges, each with those inside it, for the average rank", rows, 30) + counters +
         gauges_paragraph(all);
}

std::string rank_table(const Summary& summary) {
  std::vector<std::string> headings{"rank", "<host", "<GPU", "<CPUs", "kernels", "span"};
  const auto totals = total_breakdown(summary, false);
  for (const TimePart& total : totals) {
    if (total.is_shown()) headings.emplace_back(total.heading);
  }
  const bool overlaps = std::any_of(summary.ranks.begin(), summary.ranks.end(), [](const RankSummary& rank) {
    return rank.gpu_time && rank.gpu_time->overlap > Time(0);
  });
  if (overlaps) headings.emplace_back("hidden comm.");
  TextGrid table(headings);
  for (const RankSummary& rank : summary.ranks) {
    std::vector<int> devices;
    for (const DeviceTime& gpu : rank.gpus) devices.push_back(static_cast<int>(gpu.gpu.ordinal));
    std::vector<std::string> cells{std::to_string(number(rank.identity.rank)), rank.process.host,
                                   format_ranges(devices), abridged(format_ranges(rank.process.cpus), 24)};
    if (rank.identity.attempt > 0 || !rank.identity.latest)
      cells[0] += fmt::format(" (attempt {})", rank.identity.attempt);
    if (rank.gpu_time) {
      cells.push_back(format_count(rank.gpu_time->kernels));
      cells.push_back(format_time(rank.gpu_time->span_length()));
      const auto parts = breakdown(*rank.gpu_time);
      for (size_t part = 0; part < parts.size(); ++part) {
        if (totals[part].is_shown())
          cells.push_back(format_share(parts[part].time, rank.gpu_time->span_length()));
      }
      if (overlaps) cells.push_back(format_time(rank.gpu_time->overlap));
    }
    cells.resize(headings.size(), "?");
    table.add(cells);
  }
  return "\nRanks (GPU time from each one's first work to its last; more in ranks/)\n" + table.text();
}

std::string kernel_totals(const Summary& summary) {
  constexpr size_t most_rows = 15;
  if (summary.totals.kernels.empty()) return "";
  auto kernels = costliest_first(summary.totals.kernels);
  kernels.resize(std::min(kernels.size(), most_rows));
  const Time all = sum_of(summary.totals.kernels).total;
  TextGrid table({"total", "share", "calls", "<kernel"});
  for (const auto& [name, kernel] : kernels) {
    table.add({format_time(kernel.total), format_share(kernel.total, all), format_count(kernel.calls),
               abridged(shorten_kernel_name(name), 80)});
  }
  return fmt::format("\nKernels (the costliest {} of {}, over all ranks)\n", kernels.size(),
                     summary.totals.kernels.size()) +
         table.text();
}

}  // namespace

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
  return opening_text(summary, 3);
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
  return text + steps_section(summary.steps) + rank_table(summary) + range_totals(summary) +
         collectives_section("Communication, hidden or not, summed over all ranks",
                             summary.totals.collectives, 15) +
         kernel_totals(summary);
}

}  // namespace gpu_profile
