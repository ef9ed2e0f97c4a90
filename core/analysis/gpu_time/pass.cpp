#include "core/analysis/gpu_time/pass.hpp"

#include <fmt/core.h>

#include "core/analysis/gpu_time/partition.hpp"

namespace gpu_profile {
namespace {

// A GPU counts as idle if it works for less than this part of the time that its process's GPUs do. Opening a
// GPU runs a few kernels on it, so the bound cannot be zero.
constexpr Percent least_use_of_gpu{5};
// Stands for the work of a GPU that could not be traced. A host's ranks can add it up without overflow.
constexpr Time unknown_busy_time = never / 4096;

class GpuTimeReader final : public RankReader {
 public:
  explicit GpuTimeReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    for (const GpuWork& work : piece.work) {
      unfinished_ += work.finished ? 0 : 1;
      unlaunched_ += work.launch == no_index ? 1 : 0;
      if (rank_.grid.steady.holds(work.span.start)) steady_.kernels += piece.configs[work.config].kernels();
    }
    for (size_t gpu = 0; gpus_.size() > 1 && gpu < gpus_.size(); ++gpu)
      by_gpu_[gpu] = partition_time(piece, rank_.collectives, gpus_[gpu].ordinal, by_gpu_[gpu]).gpu_time;
    Partition partition = partition_time(piece, rank_.collectives, {}, all_);
    all_ = partition.gpu_time;
    cells_.add(partition);
    partition.add_within(rank_.grid.steady, steady_);
    partition.add_within(rank_.grid.slow, slow_);
    shared.put(std::move(partition));
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    const ProcessInfo& process = rank_.process;
    RankSummary& summary = report.summary;
    // No work in a recording that could not see any is not the same as none.
    const bool blind = !all_.span && (!process.problems.empty() || !process.ended || process.damaged);
    if (!blind) summary.gpu_time = all_;
    for (size_t gpu = 0; gpu < gpus_.size(); ++gpu)
      summary.gpus.push_back({gpus_[gpu], blind || gpus_.size() == 1 ? summary.gpu_time : by_gpu_[gpu]});
    summary.cells = std::move(cells_).finish();
    summary.steady = steady_;
    summary.slow = slow_;
    if (all_.span && rank_.program.steps) add_ends_of_steps(*all_.span, summary);
    summary.unlaunched = unlaunched_;
    summary.unfinished = unfinished_;
    // Of a recording that was cut short, the problem about the cut says this.
    if (process.ended && rank_.window && process.untimed.since < rank_.window->span.end)
      summary.unfinished += process.untimed.count;
  }

 private:
  // The GPU also idles in the step of its first work before that, and in the step of its last after it.
  void add_ends_of_steps(Interval worked, RankSummary& summary) const {
    const StepGrid& grid = rank_.grid;
    const auto add = [&](std::vector<Time>::const_iterator next_edge, Interval side) {
      if (next_edge == grid.edges.begin() || next_edge == grid.edges.end()) return;
      const auto cell = static_cast<size_t>(next_edge - grid.edges.begin() - 1);
      const Interval idle = grid.cell(cell).within(side);
      summary.cells[cell].idle += grid.time_within(idle);
      summary.steady.idle += grid.steady.length_within(idle);
      summary.slow.idle += grid.slow.length_within(idle);
    };
    add(std::upper_bound(grid.edges.begin(), grid.edges.end(), worked.start), {-never, worked.start});
    add(std::lower_bound(grid.edges.begin(), grid.edges.end(), worked.end), {worked.end, never});
  }

  const RankInput& rank_;
  const std::vector<GpuInfo> gpus_ = rank_.process.gpus_in_use();
  GpuTime all_, steady_, slow_;
  std::vector<GpuTime> by_gpu_{gpus_.size()};
  CellSums cells_{rank_.collectives, rank_.grid};
  uint64_t unfinished_ = rank_.timeline.never_started.size();
  uint64_t unlaunched_ = 0;
};

// The GPUs that a process opened, and on which no process does much.
void find_idle_gpus(const Judged& judged, Findings& findings) {
  const RankGroup& ranks = judged.ranks;
  std::map<std::pair<std::string, std::string>, Time> busy;  // by host and UUID
  for (const RankSummary* rank : ranks) {
    for (const DeviceTime& gpu : rank->gpus)
      busy[{rank->process.host, gpu.gpu.uuid}] +=
          gpu.gpu_time ? gpu.gpu_time->span_length() - gpu.gpu_time->idle : unknown_busy_time;
  }
  RankGroup holders;
  std::string example;
  Time wasted{0};
  for (const RankSummary* rank : ranks) {
    if (!rank->gpu_time || !rank->gpu_time->span) continue;
    const Time span = rank->gpu_time->span_length();
    size_t opened = 0;
    size_t idle = 0;
    for (const GpuInfo& gpu : rank->process.gpus) {
      if (gpu.use == recording::DeviceUse::visible) continue;
      ++opened;
      const Time used = busy[{rank->process.host, gpu.uuid}];
      if (reaches(used, least_use_of_gpu, span - rank->gpu_time->idle)) continue;
      ++idle;
      if (example.empty())
        example = fmt::format("GPU {} on {} works for {} of {}", gpu.ordinal, rank->process.host,
                              format_time(used), format_time(span));
    }
    if (idle == 0) continue;
    holders.push_back(rank);
    wasted = std::max(wasted, divided(span * static_cast<int64_t>(idle), opened));
  }
  if (holders.empty()) return;
  findings.push_back(
      {.kind = "idle-gpu",
       .ranks = numbers_of(holders),
       .cost_total = wasted,
       .text = fmt::format(
           "{} opened a GPU and left it idle: {}. Spread the work over the GPUs, or ask for fewer.",
           capitalised(name_ranks(numbers_of(holders))), example)});
}

}  // namespace

const Pass gpu_time_pass{.read_rank = make_reader<GpuTimeReader>, .judge = find_idle_gpus};

}  // namespace gpu_profile
