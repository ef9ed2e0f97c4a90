#include <fmt/core.h>

#include <set>

#include "core/analysis/kernel_names.hpp"
#include "core/analysis/wording.hpp"
#include "core/report/breakdown.hpp"
#include "core/report/table.hpp"
#include "core/report/text.hpp"

namespace gpu_profile {
namespace {

using KernelEntry = std::pair<std::string, KernelTotal>;

std::vector<KernelEntry> costliest_first(const KernelTotals& kernels) {
  std::vector<KernelEntry> sorted(kernels.begin(), kernels.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second.total > b.second.total; });
  return sorted;
}

KernelTotal sum_of(const KernelTotals& kernels) {
  KernelTotal sum;
  for (const auto& [name, kernel] : kernels) sum = {sum.calls + kernel.calls, sum.total + kernel.total};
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

std::string headline(const Summary& summary) {
  std::set<Rank> ranks;
  std::set<std::string> hosts;
  uint64_t dropped = 0;
  for (const RankSummary& rank : summary.ranks) {
    ranks.insert(rank.identity.rank);
    hosts.insert(rank.process.host);
    dropped += rank.process.dropped;
  }
  const std::string losses = dropped > 0        ? counted(dropped, "record") + " dropped"
                             : summary.complete ? "nothing dropped"
                                                : "incomplete";
  return fmt::format("{} of {} on {}, {}, {}, {}", ranks.size(),
                     counted(static_cast<uint64_t>(summary.expected_ranks), "rank"),
                     counted(hosts.size(), "node"),
                     summary.window ? format_time(summary.window->span.length()) : "no window",
                     clock_phrase(summary), losses);
}

// Over all ranks.
auto total_breakdown(const Summary& summary) {
  auto parts = breakdown({});
  for (const RankSummary& rank : summary.ranks) {
    const auto own = breakdown(rank.figures.value_or(Figures()));
    for (size_t part = 0; part < parts.size(); ++part) parts[part].time += own[part].time;
  }
  return parts;
}

std::string time_lines(const Summary& summary) {
  const auto parts = total_breakdown(summary);
  Time span{0};
  for (const TimePart& part : parts) span += part.time;
  if (span == Time(0)) return summary.complete ? "  no GPU work fell inside the window\n" : "";
  std::vector<std::string> shares;
  for (const TimePart& part : parts) {
    if (part.is_shown()) shares.push_back(fmt::format("{} {}", part.name, format_share(part.time, span)));
  }
  const KernelTotal all = sum_of(summary.kernels);
  std::string lines = fmt::format("  {}: {}\n", counted(all.calls, "kernel"), join(shares, ", "));
  if (!summary.kernels.empty()) {
    const KernelEntry top = costliest_first(summary.kernels).front();
    lines += fmt::format("  costliest kernel: {} ({} of kernel time)\n",
                         abridged(printable(shorten_kernel_name(top.first)), 60),
                         format_share(top.second.total, all.total));
  }
  return lines;
}

std::string rank_table(const Summary& summary) {
  std::vector<std::string> headings{"rank", "<host", "<GPU", "<CPUs", "kernels", "span"};
  const auto totals = total_breakdown(summary);
  for (const TimePart& total : totals) {
    if (total.is_shown()) headings.emplace_back(total.name);
  }
  Table table(headings);
  for (const RankSummary& rank : summary.ranks) {
    std::vector<int> devices;
    for (const GpuFigures& gpu : rank.gpus) devices.push_back(static_cast<int>(gpu.gpu.ordinal));
    std::vector<std::string> cells{std::to_string(number(rank.identity.rank)), rank.process.host,
                                   format_ranges(devices), abridged(format_ranges(rank.process.cpus), 24)};
    if (rank.identity.attempt > 0 || !rank.identity.latest)
      cells[0] += fmt::format(" (attempt {})", rank.identity.attempt);
    if (rank.figures) {
      cells.push_back(format_count(rank.figures->kernels));
      cells.push_back(format_time(rank.figures->span_length()));
      const auto parts = breakdown(*rank.figures);
      for (size_t part = 0; part < parts.size(); ++part) {
        if (totals[part].is_shown())
          cells.push_back(format_share(parts[part].time, rank.figures->span_length()));
      }
    }
    cells.resize(headings.size(), "?");
    table.add(cells);
  }
  return "\nRanks (GPU time from each one's first work to its last; more in ranks/)\n" + table.text();
}

std::string kernel_totals(const Summary& summary) {
  constexpr size_t most_rows = 15;
  if (summary.kernels.empty()) return "";
  std::vector<KernelEntry> kernels = costliest_first(summary.kernels);
  kernels.resize(std::min(kernels.size(), most_rows));
  const Time all = sum_of(summary.kernels).total;
  Table table({"total", "share", "calls", "<kernel"});
  for (const auto& [name, kernel] : kernels) {
    table.add({format_time(kernel.total), format_share(kernel.total, all), format_count(kernel.calls),
               abridged(shorten_kernel_name(name), 80)});
  }
  return fmt::format("\nKernels (the costliest {} of {}, over all ranks)\n", kernels.size(),
                     summary.kernels.size()) +
         table.text();
}

}  // namespace

std::string brief_text(const Summary& summary) {
  if (summary.ranks.empty()) {
    std::string text;
    for (const Problem& problem : summary.problems) text += paragraph("gpu-profile: ", problem.text);
    return text;
  }
  std::string text = "gpu-profile: " + headline(summary) + "\n" + time_lines(summary);
  for (const Problem& problem : summary.problems) text += paragraph("  ! ", problem.text);
  return text;
}

std::string summary_text(const Summary& summary) {
  std::string text = brief_text(summary);
  if (summary.ranks.empty()) return text;
  text += "\n";
  if (summary.job.empty()) text += printable(summary.name) + ", outside any job. ";
  if (!summary.job.empty())
    text += printable(fmt::format("Job {}, step {} ({}). ", summary.job, summary.step, summary.name));
  if (summary.window) {
    text += fmt::format("Window from {} to {} after launch. ", format_time(summary.window->span.start),
                        format_time(summary.window->span.end));
  }
  text.back() = '\n';
  return text + rank_table(summary) + kernel_totals(summary);
}

}  // namespace gpu_profile
