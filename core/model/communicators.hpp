// Who is in which NCCL communicator.
#pragma once

#include <map>

#include "core/model/inventory.hpp"

namespace gpu_profile {

struct CommunicatorRank {
  int rank = 0;      // in the communicator; -1 if it is not known
  int size = 0;      // 0 if it is not known
  int recorded = 0;  // how many of its members have a recording
  // For a process with several members: the rank of each, by its GPU. `rank` is then the first one's.
  std::map<int, int> by_device{};

  void serialize(auto& archive) { archive(rank, size, recorded, by_device); }
};

// One process's rank in each of its communicators, by the communicator's id.
using CommunicatorRanks = std::map<uint64_t, CommunicatorRank>;

// The result's keys are ProcessInfo::file. NCCL reports a split's colour and key at most, and of some
// communicators nothing, so their sizes and ranks are worked out from all the members.
std::map<std::string, CommunicatorRanks> find_communicator_ranks(const std::vector<ProcessInfo>& processes);

// Returns a number that is equal on all the ranks that take part in a call. It is made from the communicator
// and, for a send or a receive, the ranks at both ends. Returns nothing if those are not known.
std::optional<uint64_t> channel_of(uint64_t communicator, int peer, bool receives,
                                   const CommunicatorRanks& communicator_ranks, int device = -1);

// A hash of the numbers.
uint64_t hash_of(std::initializer_list<uint64_t> numbers);

}  // namespace gpu_profile
