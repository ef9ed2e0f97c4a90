#include "core/analysis/layout/uses.hpp"

namespace gpu_profile {
namespace {

CommunicatorUses count_uses(const RankGroup& ranks) {
  CommunicatorUses uses;
  for (const RankSummary* rank : ranks) {
    for (const Flow& flow : rank->get<Traffic>().flows) {
      if (flow.size == 1 || flow.calls == 0) continue;
      CommunicatorUse& use = uses[use_key(flow)];
      if (use.ranks.empty() || use.ranks.back() != rank->identity.rank)
        use.ranks.push_back(rank->identity.rank);
      use.size = std::max(use.size, flow.size);
      use.most_calls = std::max(use.most_calls, flow.calls);
      use.is_slight &= flow.is_slight;
      use.is_named |= !rank->process.reduced;
      use.gathers_or_scatters |=
          flow.operation == Operation::all_gather || flow.operation == Operation::reduce_scatter;
      if (flow.role != GroupRole::unknown) use.votes[flow.role] += std::max(flow.bytes, flow.calls);
    }
  }
  return uses;
}

// The first and the last stage share their embedding's gradients, and all stages a norm. On one rank, that
// looks like data parallelism.
GroupRole role_of_use(const UseKey& key, const CommunicatorUse& use, size_t steps,
                      const PipelinePlaces& places) {
  const GroupRole voted = use.votes.empty() ? GroupRole::unknown : largest_entry(use.votes).first;
  if (key.first == 0) return voted;
  if (places.crosses_stages(use.ranks))
    return use.is_whole() && places.is_one_pipeline(use.ranks) ? GroupRole::pipeline : GroupRole::unknown;
  const bool may_be_embedding = places.find(use.ranks[0]) != nullptr && !use.is_whole() && use.size == 2 &&
                                !use.gathers_or_scatters && use.most_calls <= steps + 1;
  return may_be_embedding ? GroupRole::unknown : voted;
}

// With --gpu-profile-ranks, most ranks have no kernels by name. The groups along one axis of a job's grid of
// ranks have the same size and stride.
void fill_in_by_shape(CommunicatorUses& uses, const PipelinePlaces& places) {
  const auto shape = [](const UseKey& key, const CommunicatorUse& use) {
    return std::tuple(key.second, use.size,
                      use.ranks.size() > 1 ? number(use.ranks[1]) - number(use.ranks[0]) : 0);
  };
  std::map<std::tuple<uint8_t, int, int>, std::set<GroupRole>> roles;
  for (const auto& [key, use] : uses) {
    if (use.is_named && !use.is_slight && use.role != GroupRole::pipeline)
      roles[shape(key, use)].insert(use.role);
  }
  for (auto& [key, use] : uses) {
    const std::set<GroupRole>& alike = roles[shape(key, use)];
    if (!use.is_named && !use.is_slight && alike.size() == 1 && !places.crosses_stages(use.ranks))
      use.role = *alike.begin();
  }
}

// Ranks of one stage that do not share their gradients hold different parts of its layers. That shows the
// tensor groups also where their own traffic is in kernels that name no communicator, or is not recorded.
void fill_in_tensor_groups(CommunicatorUses& uses, size_t ranks_in_stage, const PipelinePlaces& places) {
  std::set<std::vector<Rank>> known;
  std::map<Rank, const std::vector<Rank>*> data;  // null if the rank has a second group
  for (const auto& [key, use] : uses) {
    if (key.first == 0 || use.role == GroupRole::unknown || use.role == GroupRole::pipeline) continue;
    const std::vector<Rank>* members = &*known.insert(use.ranks).first;
    for (const Rank rank : use.ranks) {
      const auto own = data.try_emplace(rank, members).first;
      if (own->second != members || use.role == GroupRole::tensor) own->second = nullptr;
    }
  }
  for (auto& [key, use] : uses) {
    if (key.first == 0 || key != use_key(key.first, Purpose::collectives) || use.role != GroupRole::unknown ||
        use.ranks.size() < 2 || places.crosses_stages(use.ranks))
      continue;
    std::set<const std::vector<Rank>*> crossed;
    for (const Rank rank : use.ranks) {
      if (const auto own = data.find(rank); own != data.end() && own->second != nullptr)
        crossed.insert(own->second);
    }
    if (crossed.size() == use.ranks.size() && (*crossed.begin())->size() * crossed.size() == ranks_in_stage)
      use.role = GroupRole::tensor;
  }
}

}  // namespace

UseKey use_key(const Flow& flow) {
  const bool exchanges =
      flow.operation == Operation::all_to_all || flow.operation == Operation::expert_exchange;
  return use_key(flow.communicator, flow.operation == Operation::send_receive ? Purpose::sends
                                    : exchanges                               ? Purpose::exchanges
                                                                              : Purpose::collectives);
}

PipelinePlaces::PipelinePlaces(const std::vector<LayoutGroup>& pipelines) {
  for (size_t index = 0; index < pipelines.size(); ++index) {
    for (size_t stage = 0; const Rank rank : pipelines[index].ranks) places_[rank] = {index, stage++};
  }
}

const PipelinePlaces::Place* PipelinePlaces::find(Rank rank) const {
  const auto found = places_.find(rank);
  return found == places_.end() ? nullptr : &found->second;
}

bool PipelinePlaces::crosses_stages(const std::vector<Rank>& ranks) const {
  std::set<size_t> pipelines;
  return std::any_of(ranks.begin(), ranks.end(), [&](Rank rank) {
    const Place* place = find(rank);
    return place != nullptr && !pipelines.insert(place->pipeline).second;
  });
}

bool PipelinePlaces::is_one_pipeline(const std::vector<Rank>& ranks) const {
  const Place* first = find(ranks[0]);
  return first != nullptr && std::all_of(ranks.begin(), ranks.end(), [&](Rank rank) {
           const Place* place = find(rank);
           return place != nullptr && place->pipeline == first->pipeline;
         });
}

CommunicatorUses find_uses(const RankGroup& ranks, size_t steps, const Layout& pipelines,
                           const PipelinePlaces& places) {
  CommunicatorUses uses = count_uses(ranks);
  for (auto& [key, use] : uses)
    use.role = pipelines.roles.contains(key) ? GroupRole::pipeline : role_of_use(key, use, steps, places);
  fill_in_by_shape(uses, places);
  fill_in_tensor_groups(uses, pipelines.stages.empty() ? ranks.size() : pipelines.stages[0].size(), places);
  return uses;
}

}  // namespace gpu_profile
