#include "core/analysis/layout/groups.hpp"

#include <set>

#include "core/analysis/layout/pipelines.hpp"
#include "core/model/communicators.hpp"

namespace gpu_profile {
namespace {

// One communicator can serve three purposes, as the world's does in a small job.
enum class Purpose : uint8_t { sends, exchanges, collectives };

Purpose purpose_of(Operation operation) {
  if (operation == Operation::send_receive) return Purpose::sends;
  return operation == Operation::all_to_all || operation == Operation::expert_exchange ? Purpose::exchanges
                                                                                       : Purpose::collectives;
}

using UseKey = std::pair<uint64_t, uint8_t>;

UseKey key_of(const Flow& flow) {
  return {flow.communicator, static_cast<uint8_t>(purpose_of(flow.operation))};
}

// What all ranks do in one communicator for one purpose.
struct CommunicatorUse {
  std::vector<Rank> ranks;
  int size = 0;
  std::map<GroupRole, uint64_t> votes;  // in bytes, or calls where those are not known
  bool is_slight = true, is_named = false, gathers_or_scatters = false;
  uint64_t most_calls = 0;
  GroupRole role = GroupRole::unknown;

  [[nodiscard]] bool is_whole() const { return static_cast<int>(ranks.size()) >= size; }
  // Equal for the groups along one axis of a job's grid of ranks.
  [[nodiscard]] std::pair<int, int> shape() const {
    return {size, ranks.size() > 1 ? number(ranks[1]) - number(ranks[0]) : 0};
  }
};

class LayoutFinder {
 public:
  LayoutFinder(const RankGroup& ranks, size_t steps) : ranks_(ranks), steps_(steps) {}

  Layout find() && {
    layout_.groups = find_pipelines(ranks_, steps_);
    for (size_t index = 0; index < layout_.groups.size(); ++index) {
      for (size_t stage = 0; const Rank rank : layout_.groups[index].ranks) places_[rank] = {index, stage++};
      for (const uint64_t id : layout_.groups[index].communicators)
        layout_.roles[{id, static_cast<uint8_t>(Purpose::sends)}] = GroupRole::pipeline;
    }
    add_stages();
    count_uses();
    for (auto& [key, use] : uses_) use.role = role_of(key, use);
    fill_in_by_shape();
    fill_in_tensor_groups();
    for (const auto& [key, use] : uses_) {
      if (key.first == 0) place_nameless(key, use);
    }
    for (const auto& [key, use] : uses_) {
      if (key.first != 0 && use.role != GroupRole::unknown) add_group(key, use);
    }
    for (const auto& [key, use] : uses_) {
      if (key.first != 0 && use.role == GroupRole::unknown) add_group(key, use);
    }
    std::stable_sort(layout_.groups.begin(), layout_.groups.end(), [](const auto& a, const auto& b) {
      return std::tie(a.role, a.ranks) < std::tie(b.role, b.ranks);
    });
    return std::move(layout_);
  }

 private:
  void add_stages() {
    const std::vector<LayoutGroup>& pipelines = layout_.groups;
    if (pipelines.empty() || std::any_of(pipelines.begin(), pipelines.end(), [&](const LayoutGroup& one) {
          return one.size == 0 || one.size != pipelines[0].size;
        }))
      return;
    layout_.stages.resize(pipelines[0].ranks.size());
    for (const auto& [rank, place] : places_) layout_.stages[place.second].push_back(rank);
  }

  void count_uses() {
    for (const RankSummary* rank : ranks_) {
      for (const Flow& flow : rank->get<Traffic>().flows) {
        if (flow.size == 1 || flow.calls == 0) continue;
        CommunicatorUse& use = uses_[key_of(flow)];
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
  }

  [[nodiscard]] std::set<size_t> pipelines_among(const std::vector<Rank>& ranks, size_t& placed) const {
    std::set<size_t> pipelines;
    for (const Rank rank : ranks) {
      if (const auto place = places_.find(rank); place != places_.end() && ++placed > 0)
        pipelines.insert(place->second.first);
    }
    return pipelines;
  }

  [[nodiscard]] bool crosses_stages(const std::vector<Rank>& ranks) const {
    size_t placed = 0;
    return pipelines_among(ranks, placed).size() < placed;
  }

  GroupRole role_of(const UseKey& key, const CommunicatorUse& use) {
    const GroupRole voted = use.votes.empty() ? GroupRole::unknown : largest_entry(use.votes).first;
    if (layout_.roles.contains(key)) return GroupRole::pipeline;
    if (key.first == 0) return voted;
    // The first and the last stage share their embedding's gradients, and all stages a norm.
    size_t placed = 0;
    if (const size_t pipelines = pipelines_among(use.ranks, placed).size(); pipelines < placed) {
      layout_.between_stages.insert(key.first);
      return pipelines == 1 && placed == use.ranks.size() && use.is_whole() ? GroupRole::pipeline
                                                                            : GroupRole::unknown;
    }
    const bool may_be_embedding = placed > 0 && !use.is_whole() && use.size == 2 &&
                                  !use.gathers_or_scatters && use.most_calls <= steps_ + 1;
    return may_be_embedding ? GroupRole::unknown : voted;
  }

  // With --gpu-profile-ranks, most ranks have no kernels by name.
  void fill_in_by_shape() {
    std::map<std::pair<uint8_t, std::pair<int, int>>, std::set<GroupRole>> roles;
    for (const auto& [key, use] : uses_) {
      if (use.is_named && !use.is_slight && use.role != GroupRole::pipeline)
        roles[{key.second, use.shape()}].insert(use.role);
    }
    for (auto& [key, use] : uses_) {
      const std::set<GroupRole>& alike = roles[{key.second, use.shape()}];
      if (!use.is_named && !use.is_slight && alike.size() == 1 && !crosses_stages(use.ranks))
        use.role = *alike.begin();
    }
  }

  // Ranks of one stage that do not share their gradients hold different parts of its layers. That shows the
  // tensor groups also where their own traffic is in kernels that name no communicator, or is not recorded.
  void fill_in_tensor_groups() {
    std::map<Rank, const CommunicatorUse*> data;
    for (const auto& [key, use] : uses_) {
      if (key.first == 0 || use.role != GroupRole::data) continue;
      for (const Rank rank : use.ranks) {
        if (const CommunicatorUse*& known = data[rank]; known == nullptr || known->size < use.size)
          known = &use;
      }
    }
    for (const auto& [key, use] : uses_) {
      if (key.first == 0 ||
          (use.role != GroupRole::tensor && use.role != GroupRole::expert && use.role != GroupRole::data))
        continue;
      for (const Rank rank : use.ranks) {
        if (const auto own = data.find(rank); own != data.end() && own->second->ranks != use.ranks)
          data.erase(own);
      }
    }
    const size_t stage = layout_.stages.empty() ? ranks_.size() : layout_.stages[0].size();
    for (auto& [key, use] : uses_) {
      if (key.first == 0 || use.role != GroupRole::unknown || use.ranks.size() < 2 ||
          key.second != static_cast<uint8_t>(Purpose::collectives) || crosses_stages(use.ranks))
        continue;
      std::set<const CommunicatorUse*> crossed;
      for (const Rank rank : use.ranks) {
        if (const auto own = data.find(rank); own != data.end()) crossed.insert(own->second);
      }
      if (crossed.size() == use.ranks.size() && (*crossed.begin())->ranks.size() * crossed.size() == stage)
        use.role = GroupRole::tensor;
    }
  }

  // Custom all-reduces and DeepEP name no communicator. Their ranks have made one all the same, so they are
  // known if a rank's communicators within its stage all have the same members.
  void place_nameless(const UseKey& key, const CommunicatorUse& use) {
    const bool has_unknown_sends = uses_.contains({0, static_cast<uint8_t>(Purpose::sends)});
    // Where gradients are reduced in kernels of the same name, the flow has both kinds.
    const bool is_mixed =
        use.role == GroupRole::tensor &&
        std::none_of(uses_.begin(), uses_.end(), [](auto& other) { return other.first.first != 0; }) &&
        ranks_[0]->get<Traffic>().trains;
    if (use.role == GroupRole::unknown || is_mixed || (has_unknown_sends && use.role == GroupRole::data))
      return;
    layout_.roles[key] = use.role;
    if (has_unknown_sends) return;
    std::map<uint64_t, std::vector<Rank>> members;
    for (const RankSummary* rank : ranks_) {
      if (!std::binary_search(use.ranks.begin(), use.ranks.end(), rank->identity.rank)) continue;
      for (const CommunicatorInfo& made : rank->process.communicators)
        members[made.id].push_back(rank->identity.rank);
      const auto place = places_.find(rank->identity.rank);
      const uint64_t stage = place == places_.end() ? 0 : place->second.second;
      members[hash_of({stage, static_cast<uint64_t>(replica_of(rank->process))})].push_back(
          rank->identity.rank);
    }
    std::set<std::vector<Rank>> candidates;
    for (const auto& [id, ranks] : members) {
      const auto known = uses_.find({id, static_cast<uint8_t>(Purpose::collectives)});
      const bool is_data = known != uses_.end() && known->second.role == GroupRole::data;
      if (ranks.size() > 1 && !crosses_stages(ranks) && !(is_data && use.role == GroupRole::tensor))
        candidates.insert(ranks);
    }
    // A tensor group is the innermost, so those that hold it are no rivals.
    std::map<Rank, std::vector<const std::vector<Rank>*>> of_rank;
    for (const std::vector<Rank>& ranks : candidates) {
      for (const Rank rank : ranks) of_rank[rank].push_back(&ranks);
    }
    for (auto& [rank, own] : of_rank) {
      std::sort(own.begin(), own.end(), [](auto* a, auto* b) { return a->size() < b->size(); });
      const std::vector<Rank>& least = *own[0];
      if (rank != least[0]) continue;
      const bool is_innermost = std::all_of(own.begin(), own.end(), [&](const std::vector<Rank>* other) {
        return std::all_of(least.begin(), least.end(),
                           [&](Rank one) { return std::binary_search(other->begin(), other->end(), one); });
      });
      if (use.role == GroupRole::tensor ? is_innermost : own.size() == 1)
        group_with(use.role, least, 0).communicators.push_back(0);
    }
  }

  LayoutGroup& group_with(GroupRole role, const std::vector<Rank>& ranks, int size) {
    const auto [known, is_new] = groups_.try_emplace({ranks, role}, layout_.groups.size());
    if (is_new) layout_.groups.push_back({.role = role, .ranks = ranks});
    LayoutGroup& group = layout_.groups[known->second];
    group.size = std::max({group.size, size, static_cast<int>(ranks.size())});
    return group;
  }

  void add_group(const UseKey& key, const CommunicatorUse& use) {
    if (layout_.roles.contains(key)) return;
    GroupRole role = use.role;
    // A barrier or a loss among the ranks of a known group makes no new one.
    const auto same = groups_.lower_bound({use.ranks, GroupRole::data});
    const bool is_known =
        role == GroupRole::unknown && same != groups_.end() && same->first.first == use.ranks &&
        key.second == static_cast<uint8_t>(Purpose::collectives) &&
        layout_.groups[same->second].size == std::max(use.size, static_cast<int>(use.ranks.size()));
    if (is_known) role = same->first.second;
    layout_.roles[key] = role;
    std::vector<uint64_t>& ids = role == GroupRole::pipeline
                                     ? layout_.groups[places_.at(use.ranks[0]).first].communicators
                                     : group_with(role, use.ranks, use.size).communicators;
    if (std::find(ids.begin(), ids.end(), key.first) == ids.end()) ids.push_back(key.first);
  }

  const RankGroup& ranks_;
  size_t steps_;
  Layout layout_;
  std::map<Rank, std::pair<size_t, size_t>> places_;  // its pipeline among the groups, and its stage
  std::map<UseKey, CommunicatorUse> uses_;
  std::map<std::pair<std::vector<Rank>, GroupRole>, size_t> groups_;
};

}  // namespace

Layout find_layout(const RankGroup& ranks, size_t steps) {
  return LayoutFinder(ranks, steps).find();
}

GroupRole role_in(const Layout& layout, const Flow& flow) {
  const auto known = layout.roles.find(key_of(flow));
  return known == layout.roles.end() ? GroupRole::unknown : known->second;
}

}  // namespace gpu_profile
