// Makes each rank's graphs for the replay, and shows the critical path. The replay itself needs the findings,
// and so runs after the passes have judged; see savings.hpp.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/analysis/replay/graph.hpp"

namespace gpu_profile {

// Among a rank's details.
struct RankGraphs {
  std::vector<replay::Graph> by_stretch;
};

extern const Pass replay_pass;

}  // namespace gpu_profile
