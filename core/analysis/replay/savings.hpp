// From a program's findings to what is replayed, and from the results to the savings.
//
// The root makes the order. Each stretch is replayed where all its graphs have been brought together, and the
// root concludes from the results.
#pragma once

#include "core/analysis/replay/graph.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile::replay {

// What the root gets of a rank's graphs.
struct GraphSize {
  uint64_t nodes = 0;

  void serialize(auto& archive) { archive(nodes); }
};

struct Order {
  std::vector<Rank> ranks;         // to be replayed, sorted; none if the program is not
  std::vector<Rank> excused;       // see recorded_scenario
  std::vector<Remedies> remedies;  // by finding
  bool has_all_ranks = true;

  void serialize(auto& archive) { archive(ranks, excused, remedies, has_all_ranks); }
};

struct StretchResult {
  // How much longer the steps become, each by its weight: with nothing changed, and with everything.
  Time unchanged{0}, ideal{0};
  Time ideal_with_same_kernels{0};              // with everything but the remedies for slow kernels
  std::vector<std::optional<Time>> by_finding;  // nothing if its remedies change nothing here
  CriticalPath critical_path;

  void serialize(auto& archive) {
    archive(unchanged, ideal, ideal_with_same_kernels, by_finding, critical_path);
  }
};

// This many nodes take about 500 MB while they are replayed.
inline constexpr uint64_t most_replayed_nodes = 3'000'000;

// It notes in the program why there is no replay, if there is none.
Order order_for(Program& program, const RankGroup& ranks, uint64_t most_nodes = most_replayed_nodes);

// `graphs` are those of the order's ranks, in any order.
StretchResult replay_stretch(const Order& order, const Program& program, size_t stretch,
                             std::vector<Graph> graphs);

// Gives the findings their savings and sorts them by those. `results` are of all stretches.
void conclude_savings(const Order& order, const std::vector<StretchResult>& results, const RankGroup& ranks,
                      Program& program);

}  // namespace gpu_profile::replay
