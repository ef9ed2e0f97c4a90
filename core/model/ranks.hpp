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

  void serialize(auto& archive) { archive(file, rank, attempt, latest); }
};

struct Ranking {
  std::string source;               // "RANK", "lightning", "mpi", "nccl", "slurm" or "order"
  int expected = 0;                 // how many ranks the job should have
  std::vector<RankIdentity> ranks;  // by rank, then attempt

  void serialize(auto& archive) { archive(source, expected, ranks); }
};

// Which of a server's independent copies of its model the process belongs to. Only an import tells.
int replica_of(const ProcessInfo& process);

// The first source wins that gives every process with GPU work a rank which no concurrent process
// has. A process that opened a GPU but has no work is a rank only if its own is free: it may have
// missed the window, or be a launcher. One with work is none if it is the parent of ranks and has no
// claim itself, or if it is a rank's child, with that rank's claim and no communicator of its own.
Ranking assign_ranks(const std::vector<ProcessInfo>& processes);

}  // namespace gpu_profile
