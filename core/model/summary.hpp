// What the analysis says of each rank, and of the job.
#pragma once

#include "core/model/gpu_time.hpp"
#include "core/model/inventory.hpp"
#include "core/model/pass_results.hpp"
#include "core/model/ranks.hpp"
#include "core/model/run.hpp"
#include "core/model/step_grid.hpp"
#include "core/model/wording.hpp"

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
  PassResults<Reach::sent> results;

  template <class Result>
  [[nodiscard]] const Result& get() const {
    return results.get<Result>();
  }
  // What is missing from a recording reads as idle time.
  [[nodiscard]] bool has_holes() const { return process.dropped > 0 || process.damaged; }

  void serialize(auto& archive) {
    archive(identity, source, process, gpu_time, gpus, unfinished, unlaunched, cells, results);
  }
};

using RankGroup = std::vector<const RankSummary*>;

// Sorted, and each once.
std::vector<Rank> numbers_of(const RankGroup& ranks);

// "rank 5 (n2, GPU 1)", "ranks 4-7 (n2)".
std::string name_with_places(const RankGroup& ranks);

// Something that costs the program time. docs/formats.md lists the kinds and causes.
struct Finding {
  std::string kind;
  std::vector<Rank> ranks;
  std::string cause{};
  RangePath range{};
  std::optional<Time> cost_total{}, cost_per_step{};
  std::string text;
  std::vector<Rank> waiting_ranks{};  // of a hang
};

// Costliest first, but a hang before all.
void sort_by_cost(std::vector<Finding>& findings);

struct RankReport {
  RankSummary summary;
  std::optional<StepStatistics> steps;  // its own
  std::vector<Finding> findings;        // those that need no other rank
  LocalResults details;                 // for its own tables
  Totals totals;                        // its part of the job's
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
  std::optional<std::string> missed_step_glob;  // the user's, if no range matched it
  StepGrid grid;
  Totals totals;
  std::vector<Finding> findings{};  // costliest first
  std::vector<Problem> problems{};
  bool complete = false;
  RunInfo run{};

  // The last attempt of each rank.
  [[nodiscard]] RankGroup latest_ranks() const;
  // Over all ranks: in the steady steps if `in_steps`, else over their spans.
  [[nodiscard]] Breakdown total_breakdown(bool in_steps) const;
};

}  // namespace gpu_profile
