// Who is in which NCCL communicator.
#pragma once

#include <map>

#include "core/model/inventory.hpp"

namespace gpu_profile {

struct CommunicatorRank {
  int rank = 0;  // in the communicator
  int size = 0;
  int recorded = 0;  // how many of its members have a recording

  void serialize(auto& archive) { archive(rank, size, recorded); }
};

// Of one process, by communicator.
using CommunicatorRanks = std::map<uint64_t, CommunicatorRank>;

// By ProcessInfo::file. NCCL tells a split's colour and key, and not its size or ranks, so those are
// worked out from all the members.
std::map<std::string, CommunicatorRanks> find_communicator_ranks(const std::vector<ProcessInfo>& processes);

// Equal on all the ranks that take part in a call: its communicator and, for a send or a receive,
// both ends. Nothing if that is not known.
std::optional<uint64_t> channel_of(uint64_t communicator, int peer, bool receives,
                                   const CommunicatorRanks& communicator_ranks);

// A hash of the numbers.
uint64_t mixed(std::initializer_list<uint64_t> numbers);

}  // namespace gpu_profile
