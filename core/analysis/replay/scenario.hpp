// All ranks' graphs of one stretch, with some remedies applied to them.
#pragma once

#include "core/analysis/replay/graph.hpp"
#include "core/model/remedy.hpp"

namespace gpu_profile::replay {

struct Scenario {
  struct OfRank {
    const Graph* graph = nullptr;
    std::vector<Node> nodes;  // the graph's, with other times
  };

  const Stretch& stretch;
  size_t steps_in_cell = 1;
  std::vector<OfRank> ranks;  // in order
  // Whether a meeting waits as long as it did for the ranks that are left out of the replay.
  bool awaits_missing_ranks = true;
};

using ScenarioRanks = std::vector<Scenario::OfRank*>;

// With nothing changed. Unexplained delays of the GPU are left out, so that the replay misses the recorded
// step by them, except on the ranks that are `excused`.
Scenario recorded_scenario(const std::vector<Graph>& graphs, const Stretch& stretch, size_t steps_in_cell,
                           const std::vector<Rank>& excused);

// Whether the remedy is about that step.
bool applies_to(const Remedy& remedy, size_t step, size_t steps_in_cell);

// Returns whether that changed anything.
bool apply(const Remedy& remedy, Scenario& scenario);

}  // namespace gpu_profile::replay
