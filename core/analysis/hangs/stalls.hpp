// Where the ranks stood when the recording ended: the collectives that some had entered and that had not
// finished, and who was missing from each. That is read from the calls on the hosts, since behind a hung
// kernel CUPTI may give no kernel at all. pass.hpp says whether it was a hang.
#pragma once

#include "core/analysis/hangs/last_moments.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

struct Stall {
  struct Entry {
    const RankSummary* rank;
    EnteredCall call;
  };
  std::vector<Entry> entered;
  RankGroup absent;
  bool point_to_point = false;
  bool calls_differ = false;

  [[nodiscard]] RankGroup waiting() const;
  [[nodiscard]] const EnteredCall* call_of(const RankSummary* rank) const;
};

// One for each NCCL communicator, or pair of its ranks, with such a collective. `communicator_ranks` is by
// ProcessInfo::file.
std::vector<Stall> stalls_in_nccl(const RankGroup& ranks,
                                  const std::map<std::string, CommunicatorRanks>& communicator_ranks);

// Of all the ranks, where no numbered call says more: those inside a call of MPI or NCCL, or behind a
// communication kernel as of a graph, have entered. There may be none.
Stall stall_of_job(const RankGroup& ranks);

// Whether its GPU is known to be stuck in work that needs no other rank.
bool is_stuck_alone(const RankSummary& rank);

}  // namespace gpu_profile
