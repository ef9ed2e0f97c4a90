// Decides which processes are ranks, and which rank each one is.
#pragma once

#include <string>
#include <vector>

#include "core/model/inventory.hpp"

namespace gpu_profile {

struct RankIdentity {
  std::string file;  // ProcessInfo::file
  Rank rank{};
  int attempt = 0;     // processes that had the same rank one after another count from 0
  bool latest = true;  // no later attempt has this rank
  size_t program = 0;  // see programs.hpp

  void serialize(auto& archive) { archive(file, rank, attempt, latest, program); }
};

struct Ranking {
  std::string source;               // "RANK", "lightning", "mpi", "nccl", "slurm" or "order"
  int expected = 0;                 // how many ranks the job should have
  std::vector<RankIdentity> ranks;  // by rank, then attempt

  void serialize(auto& archive) { archive(source, expected, ranks); }
};

// Which of a server's independent copies of its model the process belongs to. Only imports record that.
int replica_of(const ProcessInfo& process);

// Tries the sources of ranks in the order of Ranking::source, and takes the first that gives every process
// with GPU work a rank which no other process has at the same time. If none does, programs that ran one after
// another are ranked apart.
//
// A process that opened a GPU but has no work may have missed the window, or be a launcher, so it gets the
// rank that it claims only if that rank is free. Two kinds of process are not ranks although they have work:
// a parent of ranks that claims no rank itself, and a rank's child that claims the same rank as its parent
// and has no communicator of its own.
Ranking assign_ranks(const std::vector<ProcessInfo>& processes);

}  // namespace gpu_profile
