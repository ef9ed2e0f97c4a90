#include "core/model/communicators.hpp"

#include <tuple>

namespace gpu_profile {

std::map<std::string, CommunicatorRanks> find_communicator_ranks(const std::vector<ProcessInfo>& processes) {
  using Member = std::pair<const CommunicatorInfo*, const ProcessInfo*>;
  std::map<uint64_t, std::vector<Member>> communicators;
  for (const ProcessInfo& process : processes) {
    for (const CommunicatorInfo& made : process.communicators)
      communicators[made.id].emplace_back(&made, &process);
  }
  std::map<std::string, CommunicatorRanks> communicator_ranks;
  for (auto& [id, members] : communicators) {
    std::sort(members.begin(), members.end(), [](const Member& a, const Member& b) {
      return std::tie(a.first->key, a.first->rank) < std::tie(b.first->key, b.first->rank);
    });
    const int recorded = static_cast<int>(members.size());
    int place = 0;
    for (const auto& [made, process] : members) {
      communicator_ranks[process->file][id] = made->is_split
                                                  ? CommunicatorRank{place++, recorded, recorded}
                                                  : CommunicatorRank{made->rank, made->size, recorded};
    }
  }
  return communicator_ranks;
}

std::optional<uint64_t> channel_of(uint64_t communicator, int peer, bool receives,
                                   const CommunicatorRanks& communicator_ranks) {
  if (communicator == 0) return std::nullopt;
  if (peer < 0) return communicator;
  const auto membership = communicator_ranks.find(communicator);
  if (membership == communicator_ranks.end()) return std::nullopt;
  const auto [from, to] =
      receives ? std::pair(peer, membership->second.rank) : std::pair(membership->second.rank, peer);
  return hash_of({communicator, static_cast<uint64_t>(from), static_cast<uint64_t>(to)});
}

uint64_t hash_of(std::initializer_list<uint64_t> numbers) {
  return recording::checksum(
      {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(uint64_t)});
}

}  // namespace gpu_profile
