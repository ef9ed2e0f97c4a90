#include <fmt/core.h>

#include "core/model/wording.hpp"
#include "core/report/breakdown.hpp"
#include "core/report/counters.hpp"
#include "core/report/sections.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

std::string binding_sentence(const ProcessInfo& process) {
  if (process.imported) return "It comes from an imported trace, which does not say where it ran.";
  const std::string where = "Runs on CPUs " + format_ranges(process.cpus) + ". ";
  if (!process.placement) return where + "It was not started as a task that gpu-profile places.";
  const PlacementNote& note = *process.placement;
  if (!note.left_alone.empty()) return where + "gpu-profile left its binding alone: " + note.left_alone + ".";
  const std::string memory =
      note.numa.empty() ? "" : " The task prefers the memory of NUMA node " + format_ranges(note.numa) + ".";
  if (note.cpus_before == process.cpus) return where + "That is where Slurm had put it." + memory;
  return where + "Without gpu-profile it would have run on " + format_ranges(note.cpus_before) + "." + memory;
}

std::string placement_section(const RankSummary& rank) {
  TextGrid table({"GPU", "<PCI", "<model", "<near CPUs", "<UUID"});
  for (const DeviceTime& entry : rank.gpus) {
    const GpuInfo& gpu = entry.gpu;
    table.add({std::to_string(gpu.ordinal), gpu.pci, gpu.name,
               gpu.near_cpus.empty() ? "?" : format_ranges(gpu.near_cpus), gpu.uuid});
  }
  return "\nPlacement\n" + paragraph("  ", binding_sentence(rank.process)) + table.text();
}

std::string time_section(const std::string& title, const GpuTime& gpu_time) {
  if (!gpu_time.span) return "\n" + title + ": no work inside the window\n";
  TextGrid table({"<part", "time", "share"});
  for (const TimePart& part : breakdown(gpu_time)) {
    if (part.is_shown())
      table.add({part.name, format_time(part.time), format_share(part.time, gpu_time.span_length())});
  }
  std::string text =
      fmt::format("\n{}: {}, from {} to {} after launch\n", title, format_time(gpu_time.span_length()),
                  format_time(gpu_time.span->start), format_time(gpu_time.span->end)) +
      table.text();
  if (gpu_time.overlap > Time(0))
    text += fmt::format("  Another {} of communication is hidden behind compute.\n",
                        format_time(gpu_time.overlap));
  return text;
}

std::string kernel_section(const std::vector<KernelRow>& kernels) {
  if (kernels.empty()) return "";
  Time all{0};
  uint64_t calls = 0;
  for (const KernelRow& row : kernels) {
    all += row.total;
    calls += row.calls;
  }
  TextGrid table({"total", "share", "calls", "min", "median", "max", "<kernel"});
  for (const KernelRow& row : kernels) {
    table.add({format_time(row.total), format_share(row.total, all), format_count(row.calls),
               format_time(row.min), format_time(row.median), format_time(row.max),
               shorten_kernel_name(row.name)});
  }
  return "\nKernels: " + counted(calls, "call") + "\n" + table.text();
}

}  // namespace

std::string rank_text(const RankReport& report, const std::optional<Window>& window) {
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
  text += findings_text(report.findings, SIZE_MAX) + placement_section(rank) + steps_section(report.steps);
  if (rank.gpu_time) text += time_section("GPU time", *rank.gpu_time);
  for (const DeviceTime& gpu : rank.gpus) {
    if (rank.gpus.size() > 1 && gpu.gpu_time)
      text += time_section(fmt::format("GPU {} alone", gpu.gpu.ordinal), *gpu.gpu_time);
  }
  return text + ranges_section("Ranges, each with those inside it", report.ranges, 200) +
         collectives_section("Communication, hidden or not", report.collectives, 50) +
         counters_section(report) + kernel_section(report.kernels);
}

std::string range_calls_text(const RangeCallsByRank& calls) {
  TextGrid table({"rank", "start (s)", "host", "GPU", "GPU span", "kernels", "<range"});
  std::vector<CounterRow> counted_calls;
  for (const auto& [rank, own] : calls) {
    for (const auto& [name, start, times, counters] : own) {
      counted_calls.push_back({fmt::format("{}  {:.6f}  {}", number(rank),
                                           std::chrono::duration<double>(start).count(), abridged(name, 48)),
                               counters});
      table.add({std::to_string(number(rank)),
                 fmt::format("{:.6f}", std::chrono::duration<double>(start).count()), format_time(times.cpu),
                 format_time(times.gpu), format_time(times.gpu_span), format_count(times.kernels), name});
    }
  }
  return table.text() + counter_table("Hardware counters", "rank, start and range", counted_calls);
}

}  // namespace gpu_profile
