// The half of the analysis that needs one rank's events alone.
#pragma once

#include "core/analysis/results.hpp"

namespace gpu_profile {

// One rank, once the others have said when they arrived, and what the job's steps are.
struct RankInput {
  const RankIdentity& identity;
  const std::string& source;
  const ProcessInfo& process;
  const CommunicatorRanks& communicator_ranks;
  const std::optional<Window>& window;
  const Timeline& timeline;  // or its outline
  const RangeTree& tree;     // while a piece is in hand, it places the calls of that
  const PieceReader& pieces;
  const Collectives& collectives;
  const std::optional<StepStatistics>& own_steps;
  const StepGrid& grid;
};

RankReport analyse_rank(const RankInput& rank);

}  // namespace gpu_profile
