// What the analysis says of each rank, and of the job.
#pragma once

#include <memory>

#include "core/model/gpu_time.hpp"
#include "core/model/inventory.hpp"
#include "core/model/pass_results.hpp"
#include "core/model/program.hpp"
#include "core/model/ranks.hpp"
#include "core/model/run.hpp"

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
  GpuTime steady, slow;             // its parts in StepGrid::steady and StepGrid::slow
  std::vector<DeviceTime> gpus;
  uint64_t unfinished = 0;  // kernels and copies that had not ended when the recording did
  uint64_t unlaunched = 0;  // and those whose launch was not recorded
  std::vector<Cell> cells;  // of its program's StepGrid
  PassResults<Reach::sent> results;

  template <class Result>
  [[nodiscard]] const Result& get() const {
    return results.get<Result>();
  }
  // What is missing from a recording reads as idle time.
  [[nodiscard]] bool has_holes() const { return process.dropped > 0 || process.damaged; }

  void serialize(auto& archive) {
    archive(identity, source, process, gpu_time, steady, slow, gpus, unfinished, unlaunched, cells, results);
  }
};

using RankGroup = std::vector<const RankSummary*>;

// Sorted, and each once.
std::vector<Rank> numbers_of(const RankGroup& ranks);

// "rank 5 (n2, GPU 1)", "ranks 4-7 (n2)".
std::string name_with_places(const RankGroup& ranks);

// The sum over the ranks of how their time divides, in the steady steps.
Breakdown steady_breakdown(const RankGroup& ranks);

struct RankReport {
  RankSummary summary;
  std::optional<StepStatistics> steps;  // its own
  Findings findings;                    // those that need no other rank
  LocalResults details;                 // for its own tables
  Totals totals, steady_totals;         // its parts of the job's
};

struct HostClock {
  std::string host;
  Time offset;
  std::optional<Time> error;
};

struct WholeRun;

// What it has as a Program is of the longest one, with any hang among the findings.
struct Summary : Program {
  std::string job, step, name;
  Time origin_wall{0};
  std::optional<JobEnd> job_end{};  // if Slurm ended it
  std::optional<Window> window;     // nothing if the job ended before it opened
  std::vector<HostClock> clocks;
  int expected_ranks = 0;
  std::vector<RankSummary> ranks;  // by rank, then attempt
  std::vector<Program> programs;   // by start
  size_t longest_program = 0;
  Totals totals;         // of all ranks, in the whole window
  Totals steady_totals;  // of the longest program, in its StepGrid::steady
  std::vector<Problem> problems{};
  bool complete = false;
  RunInfo run{};
  std::shared_ptr<const WholeRun> whole_run{};  // see analysis/watch/whole_run.hpp; only reports have one

  [[nodiscard]] RankGroup ranks_of(size_t program) const;
  [[nodiscard]] RankGroup main_ranks() const { return ranks_of(longest_program); }
  // By program.
  [[nodiscard]] std::vector<RankGroup> ranks_by_program() const;
};

}  // namespace gpu_profile
