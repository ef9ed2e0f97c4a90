// Works out when each operation of a scenario begins.
//
// Each rank keeps its own clock. A meeting passes on only how much sooner its last rank arrives than in the
// recording, so the ranks' clocks need not agree, and some of its ranks may be missing.
#pragma once

#include "core/analysis/replay/scenario.hpp"

namespace gpu_profile::replay {

struct NodePlace {
  Index rank = no_index, node = no_index;  // in the scenario
};

struct Schedule {
  // By rank and node.
  std::vector<std::vector<Time>> starts;
  std::vector<std::vector<NodePlace>> causes;  // what each waited for last
};

class Runner {
 public:
  Runner(const std::vector<Graph>& graphs, const Stretch& stretch);

  [[nodiscard]] Schedule run(const Scenario& scenario) const;
  // By step: how much longer it has become, on the average rank.
  [[nodiscard]] std::vector<Time> growth_of_steps(const Scenario& scenario, const Schedule& schedule) const;
  // The kernel or transfer that ended last by the end of that step, if there is one.
  [[nodiscard]] std::optional<NodePlace> last_in_step(size_t step) const;

 private:
  class Run;

  struct Meeting {
    Index arrivals = 0;
    Time recorded = -never;  // the latest of them, from the last arrival of all
  };

  // The start or the end of a kernel or a transfer.
  struct Point {
    Time time{0};
    Index node = no_index;
    bool is_end = false;
  };

  void find_points(const Graph& graph);

  const std::vector<Graph>& graphs_;
  std::vector<Time> edges_;  // of the steps
  std::vector<Meeting> meetings_;
  std::vector<std::vector<Index>> meeting_of_visit_;          // by rank
  std::vector<std::vector<std::pair<Point, Point>>> around_;  // by rank and edge: the nearest on either side
};

// Of one step that ends with `last`.
CriticalPath critical_path(const Scenario& scenario, const Schedule& schedule, NodePlace last, Time length);

}  // namespace gpu_profile::replay
