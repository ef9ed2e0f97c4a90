#include "core/analysis/rank_analysis.hpp"

#include <numeric>

#include "core/analysis/findings.hpp"

namespace gpu_profile {
namespace {

// The steady steps or, if the rank has no work in them, all its work.
Interval stretch_for_host_delays(const RankInput& rank) {
  const std::vector<GpuWork>& work = rank.timeline.work;
  if (work.empty()) return {};
  Interval span = work[0].span;
  for (const GpuWork& one : work) span.end = std::max(span.end, one.span.end);
  span = span.within(rank.timeline.window);
  return rank.grid.steps_in_cell > 0 && span.within(rank.grid.steady()).length() > Time(0)
             ? rank.grid.steady()
             : span;
}

class RankAnalyser {
 public:
  RankAnalyser(const RankInput& rank, RankReport& report) : rank_(rank), report_(report) {}

  void add(const Timeline& piece) {
    for (const GpuWork& work : piece.work) {
      report_.summary.unfinished += work.finished ? 0 : 1;
      report_.summary.unlaunched += work.launch == no_index ? 1 : 0;
    }
    for (size_t gpu = 0; gpus_.size() > 1 && gpu < gpus_.size(); ++gpu)
      by_gpu_[gpu] = partition_time(piece, rank_.collectives, gpus_[gpu].ordinal, by_gpu_[gpu]).gpu_time;
    const Partition partition = partition_time(piece, rank_.collectives, {}, gpu_time_);
    gpu_time_ = partition.gpu_time;
    cells_.add(partition);
    host_delays_.add(piece, partition);
    add_steady_work(piece, rank_.grid, by_config_);
    ranges_.add(piece);
    kernels_.add(piece);
    last_moments_.add(piece);
    if (!rank_.timeline.counters.empty()) add_counters(piece);
    if (piece.share.end == never) finish(piece);
  }

 private:
  void add_counters(const Timeline& piece) {
    const CounterIntegrator integrator(piece);
    std::vector<Index> all(piece.work.size());
    std::iota(all.begin(), all.end(), 0);
    report_.summary.counters += integrator.over(all, 0);
    if (!report_.counter_period) report_.counter_period = integrator.period();
    if (rank_.grid.steps_in_cell > 0) add_between(piece, integrator, rank_.grid.edges, report_.step_counters);
    ranges_.add_counters(piece, integrator);
    if (!rank_.process.reduced) add_long_kernels(piece, integrator, long_kernels_);
  }

  void finish_counters() {
    CounterValues& all = report_.summary.counters;
    // Where there is no sample at all, this is what they lack.
    all.gpu = std::max(all.gpu, gpu_time_.compute);
    all.set_calls(1, report_.counter_period);
    report_.steps_in_counters = rank_.grid.steps_in_cell;
    for (CounterValues& step : report_.step_counters) step.set_calls(1, report_.counter_period);
    for (auto& [name, values] : long_kernels_) report_.kernel_counters.push_back({name, std::move(values)});
    std::stable_sort(report_.kernel_counters.begin(), report_.kernel_counters.end(),
                     [](const auto& a, const auto& b) { return a.values.gpu > b.values.gpu; });
  }

  void finish(const Timeline& last) {
    const ProcessInfo& process = rank_.process;
    RankSummary& summary = report_.summary;
    // No work in a recording that could not see any is not the same as none.
    const bool blind = !gpu_time_.span && (!process.problems.empty() || !process.ended || process.damaged);
    if (!blind) summary.gpu_time = gpu_time_;
    for (size_t gpu = 0; gpu < gpus_.size(); ++gpu)
      summary.gpus.push_back({gpus_[gpu], blind || gpus_.size() == 1 ? summary.gpu_time : by_gpu_[gpu]});
    summary.cells = std::move(cells_).finish();
    summary.host_delays = std::move(host_delays_).find(last.names);
    summary.workload = workload_of(last, by_config_, rank_.collectives, rank_.grid);
    summary.last = std::move(last_moments_).find(rank_.timeline, process, rank_.communicator_ranks);
    finish_counters();
    if (process.reduced) return;
    report_.ranges = std::move(ranges_).table(last.names);
    report_.kernels = std::move(kernels_).table(last.names);
  }

  const RankInput& rank_;
  RankReport& report_;
  const std::vector<GpuInfo> gpus_ = rank_.process.gpus_in_use();
  GpuTime gpu_time_;
  std::vector<GpuTime> by_gpu_{gpus_.size()};
  CellSums cells_{rank_.collectives, rank_.grid};
  HostDelayFinder host_delays_{rank_.timeline, rank_.tree, stretch_for_host_delays(rank_)};
  std::vector<KernelTotal> by_config_;
  RangeSums ranges_{rank_.timeline, rank_.tree};
  KernelSums kernels_;
  LastMomentsFinder last_moments_;
  std::map<std::string, CounterValues> long_kernels_;
};

}  // namespace

RankReport analyse_rank(const RankInput& rank) {
  RankReport report;
  RankSummary& summary = report.summary;
  summary.identity = rank.identity;
  summary.source = rank.source;
  summary.process = rank.process;
  summary.process.damaged |= rank.timeline.lacks_chunks;
  summary.unfinished = rank.timeline.never_started.size();
  // Of another recording, the problem about its cut says this.
  const Untimed& untimed = rank.process.untimed;
  if (rank.process.ended && rank.window && untimed.since < rank.window->span.end)
    summary.unfinished += untimed.count;
  // A loss is noticed a moment after it has happened.
  for (const auto& [noticed, count] : rank.process.losses) {
    if (rank.window && noticed >= rank.window->span.start && noticed <= rank.window->recorded_until() + 1s)
      summary.process.dropped += count;
  }
  RankAnalyser analyser(rank, report);
  rank.pieces([&](const Timeline& piece) { analyser.add(piece); });
  report.steps = rank.own_steps;
  report.collectives = collective_table(rank.collectives);
  if (!rank.process.reduced) report.findings = host_findings({&summary}, rank.grid, false);
  return report;
}

}  // namespace gpu_profile
