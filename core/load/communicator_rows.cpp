#include "core/load/communicator_rows.hpp"

#include <map>
#include <utility>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

struct RowsOfCommunicator {
  std::map<int, CommunicatorInfo> made, ended;  // by rank
  std::map<int, CommunicatorInfo> used;         // by device
  int own_devices = 0;                          // of ncclCommInitAll
};

void add_use(const recording::Communicator& row, RowsOfCommunicator& known) {
  CommunicatorInfo& use =
      known.used.try_emplace(row.device, CommunicatorInfo{row.id, -1, 0, false, 0, row.device}).first->second;
  std::vector<int>& peers = row.call == "ncclRecv" ? use.receives_from : use.sends_to;
  if (row.peer < 0 || use.has_more_peers || std::ranges::count(peers, row.peer) > 0) return;
  peers.push_back(row.peer);
  use.has_more_peers = use.sends_to.size() + use.receives_from.size() >= recording::Communicator::most_peers;
}

std::vector<CommunicatorInfo> members_in(uint64_t id, const RowsOfCommunicator& rows) {
  std::vector<CommunicatorInfo> members;
  const bool all_have_ended =
      rows.ended.size() >= std::max<size_t>(rows.used.size(), static_cast<size_t>(rows.own_devices));
  for (const auto& [key, info] : !rows.made.empty() ? rows.made : all_have_ended ? rows.ended : rows.used)
    members.push_back(info);
  if (rows.own_devices == 0) return members;
  if (std::cmp_not_equal(members.size(), rows.own_devices))
    members.assign(static_cast<size_t>(rows.own_devices), {id, -1});
  for (CommunicatorInfo& member : members) member.size = rows.own_devices;
  return members;
}

}  // namespace

std::vector<CommunicatorInfo> communicators_in(const std::vector<recording::Communicator>& rows) {
  // No process drives more GPUs.
  constexpr int most_own_devices = 256;
  std::map<uint64_t, RowsOfCommunicator> by_id;
  std::map<std::pair<int, int>, CommunicatorInfo> without_id;  // by size and rank
  for (const recording::Communicator& row : rows) {
    if (row.size > largest_real_communicator) continue;
    const bool is_split = row.call == "ncclCommSplit";
    const bool makes = is_split || row.call.starts_with("ncclCommInit") || row.call == "ncclCommGrow";
    const CommunicatorInfo info{row.id, row.rank, row.size, is_split, row.key, row.device};
    // ncclCommShrink describes its parent, and is passed over.
    if (row.id == 0) {
      if (makes && !is_split && row.rank >= 0 && row.rank < row.size)
        without_id.try_emplace({row.size, row.rank}, info);
    } else if (row.call == "ncclCommInitAll") {
      by_id[row.id].own_devices = std::clamp(row.size, 0, most_own_devices);
    } else if (makes) {
      by_id[row.id].made.try_emplace(row.rank, info);
    } else if (has_any(row.call, {"Destroy", "Abort", "Revoke"})) {
      by_id[row.id].ended.try_emplace(row.rank, info);
    } else if (!row.call.starts_with("ncclComm")) {
      add_use(row, by_id[row.id]);
    }
  }
  std::vector<CommunicatorInfo> communicators;
  for (const auto& [key, info] : without_id) communicators.push_back(info);
  for (const auto& [id, known] : by_id)
    std::ranges::move(members_in(id, known), std::back_inserter(communicators));
  return communicators;
}

}  // namespace gpu_profile
