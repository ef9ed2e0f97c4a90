// The job's steps, as the passes and the reports know them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/intervals.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {

struct StepStatistics {
  std::string range;  // empty if the steps come from the sequence of kernels
  size_t count = 0;
  size_t warm_up = 0;  // the first steps that are much slower; the figures below are without them
  Time warm_up_time{0};
  Time median{0}, mean{0}, min{0}, p10{0}, p90{0}, max{0};
  size_t outlier_count = 0;
  std::vector<std::pair<size_t, Time>> outliers;  // the longest few: index and length
  Time p99{0};
  std::vector<Time> lengths;  // of the steady steps, in order
};

// The stretches of time, called cells, for which all ranks are compared. They are the job's steps, so that
// they are the same instants on every rank; several steps make one cell where there are very many.
struct StepGrid {
  std::vector<Time> edges;
  size_t steps_in_cell = 0;  // 0 if there are no steps, and the one cell is the time that all ranks share
  // The cells that are free of warm-up, and of the ranks' starting and ending at different times.
  size_t first_steady = 0, end_steady = 0;

  [[nodiscard]] size_t cells() const { return edges.empty() ? 0 : edges.size() - 1; }
  [[nodiscard]] size_t steady_steps() const { return (end_steady - first_steady) * steps_in_cell; }
  [[nodiscard]] Interval steady() const {
    return edges.empty() ? Interval() : Interval{edges[first_steady], edges[end_steady]};
  }
  // One step's part of a sum over the steady cells. Nothing where there are no steps.
  [[nodiscard]] std::optional<Time> per_step(Time total) const {
    return steps_in_cell == 0 ? std::nullopt : std::optional(divided(total, steady_steps()));
  }
  void serialize(auto& archive) { archive(edges, steps_in_cell, first_steady, end_steady); }
};

}  // namespace gpu_profile
