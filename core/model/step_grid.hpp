// A program's steps, as the passes and the reports know them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/intervals.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {

// What shows where a step ends. The weakest comes first.
enum class StepEvidence : uint8_t { collectives, kernels, graphs, loader, tokens, optimizer, range, glob };

// "optimizer", for JSON.
const char* evidence_name(StepEvidence evidence);

struct SlowStep {
  size_t step = 0;
  bool has_more_work = false;  // or it is not known
  Interval span{};
};

struct StepStatistics {
  StepEvidence evidence = StepEvidence::kernels;
  std::string range;                // empty unless the steps are the calls of a range, or end with them
  bool is_framework_range = false;  // it is one of PyTorch's own
  size_t count = 0;
  size_t warm_up = 0;  // the first steps, which belong to the start-up; the figures below are without them
  Time warm_up_time{0};
  Time median{0}, mean{0}, min{0}, p10{0}, p90{0}, p99{0}, max{0};
  std::vector<Time> lengths;     // of the steady steps, in order
  std::vector<SlowStep> stalls;  // in order
  size_t outlier_count = 0;
  std::vector<std::pair<size_t, Time>> outliers;  // the longest few: index and length
};

// `the range "train_step"`, "the optimizer's kernels".
std::string evidence_text(const StepStatistics& steps);

// The stretches of time, called cells, for which all ranks are compared. They are the program's steps, so
// that they are the same instants on every rank; several steps make one cell where there are very many.
struct StepGrid {
  std::vector<Time> edges;
  size_t steps_in_cell = 0;  // 0 if there are no steps, and the one cell is the time that all ranks share
  // What the cells leave out: other work between the steps, and a server's waiting for requests.
  IntervalSet between;
  // The cells that are free of warm-up, and of the ranks' starting and ending at different times.
  size_t first_compared = 0, end_compared = 0;

  // What the findings and the tables are about: the steady steps or, with no steps, all but the start-up.
  IntervalSet steady{{Interval{-never, never}}};
  size_t steady_steps = 0;
  // Those of the steady steps that stall. What they lose is one finding, and other findings leave them out.
  IntervalSet slow;
  size_t slow_steps = 0;
  std::vector<uint32_t> slow_by_cell{};  // how many; empty if there are none

  [[nodiscard]] size_t cells() const { return edges.empty() ? 0 : edges.size() - 1; }
  [[nodiscard]] Interval cell(size_t index) const { return {edges[index], edges[index + 1]}; }
  [[nodiscard]] Time time_within(Interval span) const { return span.length() - between.length_within(span); }
  [[nodiscard]] size_t slow_steps_in(size_t index) const {
    return slow_by_cell.empty() ? 0 : slow_by_cell[index];
  }
  // From the start of the cell's first step.
  [[nodiscard]] Interval steps_of_cell(size_t index) const;

  [[nodiscard]] size_t compared_steps() const { return (end_compared - first_compared) * steps_in_cell; }
  [[nodiscard]] Interval compared() const {
    return edges.empty() ? Interval() : Interval{edges[first_compared], edges[end_compared]};
  }
  [[nodiscard]] Time compared_time() const { return time_within(compared()); }
};

}  // namespace gpu_profile
