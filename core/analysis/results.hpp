// What the analysis hands to the reports.
#pragma once

#include <map>

#include "core/analysis/hangs/last_moments.hpp"
#include "core/analysis/host/delays.hpp"
#include "core/analysis/kernels/kernel_table.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/model/inventory.hpp"
#include "core/model/ranks.hpp"

namespace gpu_profile {

struct DeviceTime {
  GpuInfo gpu;
  std::optional<GpuTime> gpu_time;

  void serialize(auto& archive) { archive(gpu, gpu_time); }
};

// What the root gets of one rank.
struct RankSummary {
  RankIdentity identity;
  std::string source;
  ProcessInfo process;
  std::optional<GpuTime> gpu_time;  // nothing if it could not be traced
  std::vector<DeviceTime> gpus;
  uint64_t unfinished = 0;  // kernels and copies that had not ended when the recording did
  uint64_t unlaunched = 0;  // and those whose launch was not recorded
  std::vector<Cell> cells;  // of the job's StepGrid
  HostDelays host_delays;
  Workload workload;
  LastMoments last;
  CounterValues counters;  // over all its work

  void serialize(auto& archive) {
    archive(identity, source, process, gpu_time, gpus, unfinished, unlaunched, cells, host_delays, workload,
            last, counters);
  }
};

// Something that costs the program time. docs/formats.md lists the kinds and causes.
struct Finding {
  std::string kind;
  std::vector<Rank> ranks;
  std::string cause;
  RangePath range;
  std::optional<Time> cost_total, cost_per_step;
  std::string text;
  std::vector<Rank> waiting_ranks;  // of a hang
};

struct RankReport {
  RankSummary summary;
  std::optional<StepStatistics> steps;  // its own
  std::vector<Finding> findings;        // those that need no other rank
  std::vector<RangeRow> ranges;
  CollectiveTable collectives;
  std::vector<KernelRow> kernels;
  std::optional<Time> counter_period;
  std::vector<CounterValues> step_counters;  // for each cell of the job's StepGrid
  size_t steps_in_counters = 0;
  std::vector<KernelCounters> kernel_counters;
};

using RangeCallsByRank = std::map<Rank, std::vector<RangeCall>>;

// Sums over ranks.
struct Totals {
  struct OfRange {
    RangeTimes times;
    uint64_t ranks = 0;
    std::pair<Rank, size_t> first_seen{Rank{INT32_MAX}, 0};  // the lowest rank that has it, and its row there
    CounterValues counters{};

    void serialize(auto& archive) { archive(times, ranks, first_seen, counters); }
  };
  KernelTotals kernels;
  std::map<RangePath, OfRange> ranges;
  CollectiveTable collectives;
  std::map<std::string, CounterValues> kernel_counters;
  std::vector<CounterValues> step_counters;

  void add(const RankReport& report);
  void add(const Totals& other);
  // In the order of the ranks' own tables.
  [[nodiscard]] std::vector<std::pair<RangePath, OfRange>> ranges_in_order() const;
  void serialize(auto& archive) { archive(kernels, ranges, collectives, kernel_counters, step_counters); }
};

struct HostClock {
  std::string host;
  Time offset;
  std::optional<Time> error;
};

struct Summary {
  std::string job, step, name;
  Time origin_wall{0};
  std::optional<JobEnd> job_end{};  // if Slurm ended it
  std::optional<Window> window;     // nothing if the job ended before it opened
  std::vector<HostClock> clocks;
  int expected_ranks = 0;
  std::vector<RankSummary> ranks;  // by rank, then attempt
  std::optional<StepStatistics> steps;
  StepGrid grid;
  Totals totals;
  std::vector<Finding> findings;  // costliest first
  std::vector<Problem> problems;
  bool complete = false;
};

}  // namespace gpu_profile
