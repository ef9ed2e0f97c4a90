// Which ranks are meant to do the same work, which have the same batch, and which share a GPU.
#pragma once

#include <set>

#include "core/analysis/pass.hpp"

namespace gpu_profile {

class Roles {
 public:
  // The `ranks` ran through the program's compared steps together.
  Roles(const RankGroup& ranks, const Program& program);

  // Each rank is in one set of peers. The stages of a pipeline come in their order, if they are known.
  [[nodiscard]] const std::vector<RankGroup>& sets() const { return sets_; }
  [[nodiscard]] bool are_stages() const { return are_stages_; }
  // False for two stages, and for ranks that may be: they can have the same kernels, and other weights.
  [[nodiscard]] bool have_same_weights(const RankSummary& one, const RankSummary& other) const;
  [[nodiscard]] bool is_a_stage_alone(const RankSummary& rank) const;
  [[nodiscard]] bool shares_gpu(const RankSummary& rank) const { return sharing_.contains(&rank); }
  // A few of the others in its tensor or pipeline group, which work on its batch.
  [[nodiscard]] RankGroup partners(const RankSummary& rank, GroupRole role) const;
  // The median of its set in a cell of the grid.
  [[nodiscard]] Time usual_compute(const RankSummary& rank, size_t cell) const {
    return usual_compute_[set_of_.at(&rank)][cell];
  }

 private:
  std::vector<RankGroup> sets_;
  bool are_stages_ = false, may_be_stages_ = false;
  std::map<Rank, const RankSummary*> by_number_;
  std::map<const RankSummary*, size_t> set_of_;
  std::map<std::pair<Rank, GroupRole>, const LayoutGroup*> groups_;
  std::set<const RankSummary*> sharing_;
  std::vector<std::vector<Time>> usual_compute_;
};

// Those that move about as many bytes in as many collectives.
std::vector<RankGroup> alike_in_traffic(RankGroup ranks);

// In the grid's compared cells.
Time compared_compute(const RankSummary& rank, const StepGrid& grid);

}  // namespace gpu_profile
