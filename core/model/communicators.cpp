#include "core/model/communicators.hpp"

#include <set>
#include <tuple>
#include <utility>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

struct CommunicatorMember {
  const ProcessInfo* process;
  CommunicatorInfo info;
};
using CommunicatorMembers = std::vector<CommunicatorMember>;

// Its rank in the largest communicator that it was in from the start, or else the launcher's.
int rank_in_world(const CommunicatorMember& member) {
  std::tuple<int, bool, int> largest{0, false,
                                     parse_number<int>(field(member.process->variables, "RANK")).value_or(0)};
  for (const CommunicatorInfo& other : member.process->communicators) {
    if (other.rank >= 0 && !other.is_split)
      largest = std::max(largest, {other.size, other.device == member.info.device, other.rank});
  }
  return std::get<2>(largest);
}

// Whether the members' sends and receives agree with their ranks, which are all different and below their
// number.
bool peers_agree(const CommunicatorMembers& members) {
  std::vector<const CommunicatorInfo*> by_rank(members.size());
  for (const auto& [process, info] : members) by_rank[static_cast<size_t>(info.rank)] = &info;
  const auto answers = [&](const CommunicatorInfo& own, int peer, auto list) {
    if (std::cmp_greater_equal(peer, members.size())) return false;
    // Only in an all-to-all does a rank send to itself.
    if (peer == own.rank)
      return own.has_more_peers || std::max(own.sends_to.size(), own.receives_from.size()) == members.size();
    // One that has not come to its first call of that direction says nothing.
    const CommunicatorInfo& other = *by_rank[static_cast<size_t>(peer)];
    return other.has_more_peers || (other.*list).empty() || std::ranges::count(other.*list, own.rank) > 0;
  };
  return std::ranges::all_of(by_rank, [&](const CommunicatorInfo* own) {
    return std::ranges::all_of(
               own->sends_to,
               [&](int peer) { return answers(*own, peer, &CommunicatorInfo::receives_from); }) &&
           std::ranges::all_of(own->receives_from,
                               [&](int peer) { return answers(*own, peer, &CommunicatorInfo::sends_to); });
  });
}

// A communicator that is made inside a group, or without blocking, is described before it has an id. Its
// users' descriptions of one size are taken for it if they have each rank once.
std::optional<CommunicatorMembers> described_without_id(const CommunicatorMembers& users, int size) {
  std::map<const ProcessInfo*, std::vector<const CommunicatorInfo*>> uses;
  for (const auto& [process, info] : users) uses[process].push_back(&info);
  CommunicatorMembers members;
  std::set<int> ranks;
  for (const auto& [process, own] : uses) {
    const size_t before = members.size();
    for (const CommunicatorInfo& made : process->communicators) {
      if (made.id != 0 || made.size != size) continue;
      const auto use = std::ranges::find(own, made.device, &CommunicatorInfo::device);
      members.push_back({process, use != own.end()                              ? **use
                                  : own.size() == 1 && members.size() == before ? *own[0]
                                                                                : made});
      std::tie(members.back().info.rank, members.back().info.size, members.back().info.device) =
          std::tie(made.rank, size, made.device);
      ranks.insert(made.rank);
    }
    // One thread may call for all its GPUs without making each the current one.
    const size_t added = members.size() - before;
    if (added == 0 || (own.size() > 1 && own.size() != added)) return std::nullopt;
  }
  if (std::cmp_not_equal(members.size(), size) || ranks.size() != members.size()) return std::nullopt;
  return members;
}

// Programs number a new communicator's ranks in the order of the old ones, as a rule. That, or its reverse,
// is taken where the sends and receives bear it out.
void guess_ranks(CommunicatorMembers& members) {
  std::set<int> free;
  for (int rank = 0; std::cmp_less(rank, members.size()); ++rank) free.insert(rank);
  std::vector<std::pair<int, CommunicatorMember*>> unknown;
  for (CommunicatorMember& member : members) {
    if (member.info.rank < 0) unknown.emplace_back(rank_in_world(member), &member);
    if (member.info.rank >= 0 && free.erase(member.info.rank) == 0) return;
  }
  std::ranges::sort(unknown, {}, [](const auto& one) {
    return std::tie(one.first, one.second->process->host, one.second->process->pid, one.second->info.device);
  });
  for (int attempt = 0; attempt < 2; ++attempt, std::ranges::reverse(unknown)) {
    for (auto rank = free.begin(); const auto& [order, member] : unknown) member->info.rank = *rank++;
    if (peers_agree(members)) return;
  }
  for (const auto& [order, member] : unknown) member->info.rank = -1;
}

// Gives the members their ranks, and returns the communicator's size.
int settle_members(CommunicatorMembers& members) {
  const auto count = static_cast<int>(members.size());
  if (std::ranges::all_of(members, [](const CommunicatorMember& one) { return one.info.is_split; })) {
    std::ranges::sort(members, {},
                      [](const CommunicatorMember& one) { return std::tie(one.info.key, one.info.rank); });
    for (int place = 0; CommunicatorMember & member : members) member.info.rank = place++;
    return count;
  }
  int size = 0;
  for (auto& [process, info] : members) {
    if (info.is_split) info.rank = -1;
    if (!info.is_split) size = std::max(size, info.size);
  }
  std::set<int> tried;
  for (const CommunicatorInfo& made : members[0].process->communicators) {
    if (size != 0 || made.id != 0 || !tried.insert(made.size).second) continue;
    if (auto described = described_without_id(members, made.size)) {
      members = std::move(*described);
      return made.size;
    }
  }
  // A lone user says nothing of the size: the others may have no recording.
  if (size == 0 && count > 1) size = count;
  if (size == count && !members[0].process->imported) guess_ranks(members);
  return size;
}

}  // namespace

std::map<std::string, CommunicatorRanks> find_communicator_ranks(const std::vector<ProcessInfo>& processes) {
  std::map<uint64_t, CommunicatorMembers> communicators;
  for (const ProcessInfo& process : processes) {
    for (const CommunicatorInfo& made : process.communicators) {
      if (made.id != 0) communicators[made.id].push_back({&process, made});
    }
  }
  std::map<std::string, CommunicatorRanks> communicator_ranks;
  for (auto& [id, members] : communicators) {
    const int size = settle_members(members);
    std::map<const ProcessInfo*, int> counts;
    for (const auto& [process, info] : members) ++counts[process];
    for (const auto& [process, info] : members) {
      CommunicatorRank& own =
          communicator_ranks[process->file]
              .try_emplace(id, CommunicatorRank{info.rank, size, static_cast<int>(members.size())})
              .first->second;
      if (counts[process] > 1) own.by_device[info.device] = info.rank;
    }
  }
  return communicator_ranks;
}

std::optional<uint64_t> channel_of(uint64_t communicator, int peer, bool receives,
                                   const CommunicatorRanks& communicator_ranks, int device) {
  if (communicator == 0) return std::nullopt;
  if (peer < 0) return communicator;
  const auto membership = communicator_ranks.find(communicator);
  if (membership == communicator_ranks.end()) return std::nullopt;
  const std::map<int, int>& by_device = membership->second.by_device;
  const int own = by_device.empty()                           ? membership->second.rank
                  : device >= 0 && by_device.contains(device) ? by_device.at(device)
                                                              : -1;
  if (own < 0) return std::nullopt;
  const auto [from, to] = receives ? std::pair(peer, own) : std::pair(own, peer);
  return hash_of({communicator, static_cast<uint64_t>(from), static_cast<uint64_t>(to)});
}

uint64_t hash_of(std::initializer_list<uint64_t> numbers) {
  return recording::checksum(
      {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(uint64_t)});
}

}  // namespace gpu_profile
