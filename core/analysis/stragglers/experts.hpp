// Experts that get more tokens than others. The heavy rank may be another in each layer, so that the sums
// over a step do not show it; the waiting in the all-to-all after the experts does.
#pragma once

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/stragglers/roles.hpp"

namespace gpu_profile {

// Sums over the stretches from one all-to-all to the next.
struct TurnSums {
  Time compute{0};
  Time wait{0};            // in the all-to-all that ends it, and not hidden by compute
  Time late{0};            // for that one, after the first rank
  Time late_by_pauses{0};  // the part of that in which the GPU had idled or copied

  void serialize(auto& archive) { archive(compute, wait, late, late_by_pauses); }
};

// Over the grid's compared cells.
struct ExpertTurns {
  uint64_t turns = 0;  // through its experts; 0 if it has none
  uint64_t communicator = 0;
  TurnSums experts{}, others{};

  void serialize(auto& archive) { archive(turns, communicator, experts, others); }
};

class ExpertSums {
 public:
  explicit ExpertSums(const RankInput& rank);

  void add(const Partition& partition);
  ExpertTurns finish() &&;

 private:
  struct Turn {
    Interval before;
    const Collective* all_to_all = nullptr;
    bool is_of_experts = false;
    Time paused{0};
  };

  std::vector<Turn> turns_;
  ExpertTurns sums_;
};

std::optional<Finding> uneven_experts(const Roles& roles, const Program& program);

}  // namespace gpu_profile
