// What one step is, and how long the steps took.
#pragma once

#include <optional>

#include "core/analysis/ranges/range_tree.hpp"
#include "core/model/step_grid.hpp"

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

StepStatistics step_statistics(const Steps& steps);

// `all_timed_until` is where the GPU work ends in the first recording that is cut short.
StepGrid make_step_grid(const std::optional<Steps>& steps, Interval shared, size_t ranks,
                        Time all_timed_until = never);

}  // namespace gpu_profile
