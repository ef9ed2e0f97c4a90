// What one step is, and how long the steps took.
#pragma once

#include <optional>

#include "core/analysis/ranges/range_tree.hpp"

namespace gpu_profile {

// A step ends when both its range and the GPU work launched in it have, and the next begins there.
struct Steps {
  std::string range;               // folded; empty if they come from the sequence of kernels
  std::vector<Time> edges;         // one more than there are whole steps
  bool as_asked = false;           // a glob chose the range
  std::vector<Interval> pauses{};  // on the host, between the calls of that range; not sent to others

  [[nodiscard]] size_t count() const { return edges.size() - 1; }
  [[nodiscard]] Time length(size_t step) const { return edges[step + 1] - edges[step]; }
  void serialize(auto& archive) { archive(range, edges, as_asked); }
};

// From the ranges that match `glob` if any does, else from the range that looks like a step, else
// from the kernels of `pieces`, or of the timeline itself.
std::optional<Steps> find_steps(const Timeline& timeline, const RangeTree& tree,
                                const std::optional<std::string>& glob, const PieceReader& pieces = {});

struct StepStatistics {
  std::string range;
  size_t count = 0;
  size_t warm_up = 0;  // the first steps that are much slower; the figures below are without them
  Time warm_up_time{0};
  Time median{0}, mean{0}, min{0}, p10{0}, p90{0}, max{0};
  size_t outlier_count = 0;
  std::vector<std::pair<size_t, Time>> outliers;  // the longest few: index and length
};

StepStatistics step_statistics(const Steps& steps);

// The stretches for which all ranks are compared. They are the job's steps, so that they are the same
// instants on every rank; several steps make one cell where there are very many.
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
  void serialize(auto& archive) { archive(edges, steps_in_cell, first_steady, end_steady); }
};

// `all_timed_until` is where the GPU work ends in the first recording that is cut short.
StepGrid make_step_grid(const std::optional<Steps>& steps, Interval shared, size_t ranks,
                        Time all_timed_until = never);

}  // namespace gpu_profile
