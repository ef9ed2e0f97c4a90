#include "core/analysis/rank_analysis.hpp"

#include <numeric>

#include "core/analysis/findings.hpp"

namespace gpu_profile {
namespace {

void add_counters(const RankInput& rank, RankReport& report) {
  const CounterIntegrator integrator(rank.timeline);
  std::vector<Index> all(rank.timeline.work.size());
  std::iota(all.begin(), all.end(), 0);
  report.summary.counters = integrator.over(all, 1);
  report.counter_period = integrator.period();
  report.steps_in_counters = rank.grid.steps_in_cell;
  if (rank.grid.steps_in_cell > 0)
    report.step_counters = counters_between(rank.timeline, integrator, rank.grid.edges);
  if (!rank.process.reduced) report.kernel_counters = long_kernel_counters(rank.timeline, integrator);
}

}  // namespace

RankReport analyse_rank(const RankInput& rank) {
  const Timeline& timeline = rank.timeline;
  const ProcessInfo& process = rank.process;
  RankReport report;
  RankSummary& summary = report.summary;
  summary.identity = rank.identity;
  summary.source = rank.source;
  summary.process = process;
  summary.unfinished = timeline.never_started.size();
  // A loss is noticed a moment after it has happened.
  for (const auto& [noticed, count] : process.losses) {
    if (rank.window && noticed >= rank.window->span.start && noticed <= rank.window->recorded_until() + 1s)
      summary.process.dropped += count;
  }
  for (const GpuWork& work : timeline.work) {
    summary.unfinished += work.finished ? 0 : 1;
    summary.unlaunched += work.launch == no_index ? 1 : 0;
  }

  const Partition partition = partition_time(timeline, rank.operations);
  // No work in a recording that could not see any is not the same as none.
  const bool blind =
      timeline.work.empty() && (!process.problems.empty() || !process.ended || process.damaged);
  if (!blind) summary.figures = partition.figures;
  const std::vector<GpuInfo> gpus = process.gpus_in_use();
  for (const GpuInfo& gpu : gpus) {
    summary.gpus.push_back({gpu, blind || gpus.size() == 1
                                     ? summary.figures
                                     : partition_time(timeline, rank.operations, gpu.ordinal).figures});
  }

  summary.cells = cells_of(partition, rank.operations, rank.grid);
  const Interval span = partition.figures.span.value_or(Interval());
  const bool in_steps = rank.grid.steps_in_cell > 0 && span.within(rank.grid.steady()).length() > Time(0);
  summary.habits = find_habits(timeline, rank.tree, partition, in_steps ? rank.grid.steady() : span);
  summary.workload = workload_of(timeline, rank.operations, rank.grid);
  summary.last = last_moments_of(timeline, rank.seats);

  // With no sample at all, this is what they lack.
  summary.counters.gpu = partition.figures.compute;
  if (!timeline.counters.empty()) add_counters(rank, report);
  report.steps = rank.own_steps;
  report.collectives = collective_table(rank.operations);
  if (process.reduced) return report;
  report.findings = habit_findings({&summary}, rank.grid, false);
  report.ranges = range_table(timeline, rank.tree);
  report.kernels = kernel_table(timeline);
  return report;
}

}  // namespace gpu_profile
