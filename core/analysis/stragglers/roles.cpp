#include "core/analysis/stragglers/roles.hpp"

#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

// Ranks with up to this much of another's traffic have the same role, and differ only by padding.
constexpr Percent most_traffic_of_peer{105};
// This many tell whether a batch is large, and keep the work linear in the ranks.
constexpr size_t most_partners = 8;

// Where the layout does not show the stages, a rank is held against those that run its kernels.
std::vector<RankGroup> guessed_stages(const RankGroup& ranks) {
  if (std::any_of(ranks.begin(), ranks.end(), [](auto* rank) { return rank->process.reduced; }))
    return alike_in_traffic(ranks);
  std::map<uint64_t, RankGroup> by_role;
  for (const RankSummary* rank : ranks) by_role[rank->get<Workload>().role].push_back(rank);
  std::vector<RankGroup> roles;
  for (auto& [role, group] : by_role) roles.push_back(std::move(group));
  return roles;
}

std::set<const RankSummary*> ranks_that_share_gpus(const RankGroup& ranks) {
  std::map<std::string, RankGroup> users;
  for (const RankSummary* rank : ranks) {
    for (const DeviceTime& device : rank->gpus) {
      if (!device.gpu.uuid.empty()) users[device.gpu.uuid].push_back(rank);
    }
  }
  std::set<const RankSummary*> sharing;
  for (const auto& [uuid, group] : users) {
    if (group.size() > 1) sharing.insert(group.begin(), group.end());
  }
  return sharing;
}

}  // namespace

Roles::Roles(const RankGroup& ranks, const Program& program) : sharing_(ranks_that_share_gpus(ranks)) {
  for (const RankSummary* rank : ranks) by_number_[rank->identity.rank] = rank;
  std::map<Rank, size_t> stage_of;
  for (size_t stage = 0; stage < program.layout.stages.size(); ++stage) {
    for (const Rank rank : program.layout.stages[stage]) stage_of[rank] = stage;
  }
  are_stages_ = std::all_of(ranks.begin(), ranks.end(),
                            [&](auto* rank) { return stage_of.contains(rank->identity.rank); });
  may_be_stages_ = !are_stages_ && std::any_of(ranks.begin(), ranks.end(), [](const RankSummary* rank) {
    return rank->get<Workload>().sends;
  });
  if (are_stages_) {
    sets_.resize(program.layout.stages.size());
    for (const RankSummary* rank : ranks) sets_[stage_of[rank->identity.rank]].push_back(rank);
    std::erase_if(sets_, [](const RankGroup& set) { return set.empty(); });
  } else {
    sets_ = may_be_stages_ ? guessed_stages(ranks) : std::vector<RankGroup>{ranks};
  }
  for (const RankGroup& set : sets_) {
    for (const RankSummary* rank : set) set_of_[rank] = usual_compute_.size();
    std::vector<Time>& usual = usual_compute_.emplace_back();
    std::vector<Time> times(set.size());
    for (size_t cell = 0; cell < program.grid.cells(); ++cell) {
      for (size_t rank = 0; rank < set.size(); ++rank) times[rank] = set[rank]->cells[cell].compute;
      usual.push_back(median(times));
    }
  }
  for (const LayoutGroup& group : program.layout.groups) {
    for (const Rank rank : group.ranks) groups_[{rank, group.role}] = &group;
  }
}

bool Roles::have_same_weights(const RankSummary& one, const RankSummary& other) const {
  return !may_be_stages_ && set_of_.at(&one) == set_of_.at(&other);
}

bool Roles::is_a_stage_alone(const RankSummary& rank) const {
  return are_stages_ && sets_[set_of_.at(&rank)].size() == 1;
}

RankGroup Roles::partners(const RankSummary& rank, GroupRole role) const {
  RankGroup found;
  const auto group = groups_.find({rank.identity.rank, role});
  if (group == groups_.end()) return found;
  for (const Rank member : group->second->ranks) {
    const auto known = by_number_.find(member);
    if (known != by_number_.end() && known->second != &rank) found.push_back(known->second);
    if (found.size() == most_partners) break;
  }
  return found;
}

std::vector<RankGroup> alike_in_traffic(RankGroup ranks) {
  const auto traffic = [](const RankSummary* rank) {
    return rank->get<Workload>().bus_bytes > 0 ? rank->get<Workload>().bus_bytes
                                               : rank->get<Workload>().collectives;
  };
  std::stable_sort(ranks.begin(), ranks.end(), [&](auto* a, auto* b) { return traffic(a) < traffic(b); });
  std::vector<RankGroup> groups;
  for (const RankSummary* rank : ranks) {
    if (groups.empty() || exceeds(traffic(rank), most_traffic_of_peer, traffic(groups.back()[0])))
      groups.emplace_back();
    groups.back().push_back(rank);
  }
  return groups;
}

Time compared_compute(const RankSummary& rank, const StepGrid& grid) {
  Time total{0};
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) total += rank.cells[cell].compute;
  return total;
}

}  // namespace gpu_profile
