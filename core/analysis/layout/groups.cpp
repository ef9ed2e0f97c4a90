#include "core/analysis/layout/groups.hpp"

#include "core/analysis/layout/pipelines.hpp"
#include "core/analysis/layout/uses.hpp"

namespace gpu_profile {
namespace {

Layout layout_of_pipelines(std::vector<LayoutGroup> pipelines) {
  Layout layout;
  const bool are_alike = std::all_of(pipelines.begin(), pipelines.end(), [&](const LayoutGroup& one) {
    return one.size > 0 && one.size == pipelines[0].size;
  });
  for (const LayoutGroup& pipeline : pipelines) {
    for (const uint64_t id : pipeline.communicators)
      layout.roles[use_key(id, Purpose::sends)] = GroupRole::pipeline;
    if (!are_alike) continue;
    layout.stages.resize(pipeline.ranks.size());
    for (size_t stage = 0; const Rank rank : pipeline.ranks) layout.stages[stage++].push_back(rank);
  }
  for (std::vector<Rank>& stage : layout.stages) std::sort(stage.begin(), stage.end());
  layout.groups = std::move(pipelines);
  return layout;
}

class LayoutFinder {
 public:
  LayoutFinder(const RankGroup& ranks, size_t steps)
      : ranks_(ranks),
        layout_(layout_of_pipelines(find_pipelines(ranks, steps))),
        places_(layout_.groups),
        uses_(find_uses(ranks, steps, layout_, places_)) {}

  Layout find() && {
    for (const auto& [key, use] : uses_) {
      if (key.first == 0) place_nameless(key, use);
    }
    for (const bool is_known : {true, false}) {
      for (const auto& [key, use] : uses_) {
        if (key.first != 0 && is_known == (use.role != GroupRole::unknown)) add_group(key, use);
      }
    }
    std::stable_sort(layout_.groups.begin(), layout_.groups.end(), [](const auto& a, const auto& b) {
      return std::tie(a.role, a.ranks) < std::tie(b.role, b.ranks);
    });
    return std::move(layout_);
  }

 private:
  // The sets of ranks that kernels with no communicator might join: a stage, or a communicator within one.
  [[nodiscard]] std::set<std::vector<Rank>> candidates_for(const CommunicatorUse& use) const {
    std::map<uint64_t, std::vector<Rank>> members;
    std::map<std::pair<int, size_t>, std::vector<Rank>> stages;
    for (const RankSummary* rank : ranks_) {
      const Rank own = rank->identity.rank;
      if (!std::binary_search(use.ranks.begin(), use.ranks.end(), own)) continue;
      for (const CommunicatorInfo& made : rank->process.communicators) members[made.id].push_back(own);
      const PipelinePlaces::Place* place = places_.find(own);
      stages[{replica_of(rank->process), place == nullptr ? 0 : place->stage}].push_back(own);
    }
    std::set<std::vector<Rank>> candidates;
    for (const auto& [stage, ranks] : stages) {
      if (ranks.size() > 1) candidates.insert(ranks);
    }
    std::vector<const std::vector<Rank>*> of_data;
    for (const auto& [id, ranks] : members) {
      if (ranks.size() > 1 && !places_.crosses_stages(ranks)) candidates.insert(ranks);
      const auto known = uses_.find(use_key(id, Purpose::collectives));
      if (known != uses_.end() && known->second.role == GroupRole::data) of_data.push_back(&ranks);
    }
    for (const std::vector<Rank>* ranks : of_data) {
      if (use.role == GroupRole::tensor) candidates.erase(*ranks);
    }
    return candidates;
  }

  // Custom all-reduces and DeepEP name no communicator, but their ranks have made one all the same. A tensor
  // group is the innermost, so those that hold it are no rivals.
  void place_nameless(const UseKey& key, const CommunicatorUse& use) {
    const bool has_unknown_sends = uses_.contains(use_key(0, Purpose::sends));
    // If no kernel names its communicator, one flow has the gradients' and the activations' reductions.
    const bool is_mixed = use.role == GroupRole::tensor
                              ? uses_.rbegin()->first.first == 0 && ranks_[0]->get<Traffic>().trains
                              : use.role == GroupRole::data && has_unknown_sends;
    if (use.role == GroupRole::unknown || is_mixed) return;
    layout_.roles[key] = use.role;
    if (has_unknown_sends) return;
    const std::set<std::vector<Rank>> candidates = candidates_for(use);
    std::map<Rank, std::vector<const std::vector<Rank>*>> of_rank;
    for (const std::vector<Rank>& ranks : candidates) {
      for (const Rank rank : ranks) of_rank[rank].push_back(&ranks);
    }
    for (const auto& [rank, own] : of_rank) {
      const std::vector<Rank>& least =
          **std::min_element(own.begin(), own.end(), [](auto* a, auto* b) { return a->size() < b->size(); });
      const auto holds_it = [&](const std::vector<Rank>* other) {
        return std::all_of(least.begin(), least.end(),
                           [&](Rank one) { return std::binary_search(other->begin(), other->end(), one); });
      };
      if (rank == least[0] &&
          (use.role == GroupRole::tensor ? std::all_of(own.begin(), own.end(), holds_it) : own.size() == 1))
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

  // A barrier or a loss among the ranks of a known group makes no new one.
  [[nodiscard]] GroupRole role_among_groups(const UseKey& key, const CommunicatorUse& use) const {
    const auto same = groups_.lower_bound({use.ranks, GroupRole::data});
    const bool joins = use.role == GroupRole::unknown && key == use_key(key.first, Purpose::collectives) &&
                       same != groups_.end() && same->first.first == use.ranks &&
                       layout_.groups[same->second].size >= use.size;
    return joins ? same->first.second : use.role;
  }

  void add_group(const UseKey& key, const CommunicatorUse& use) {
    const GroupRole role = role_among_groups(key, use);
    if (!layout_.roles.emplace(key, role).second) return;
    if (key != use_key(key.first, Purpose::sends) && places_.crosses_stages(use.ranks))
      layout_.between_stages.insert(key.first);
    const PipelinePlaces::Place* place = role == GroupRole::pipeline ? places_.find(use.ranks[0]) : nullptr;
    std::vector<uint64_t>& ids =
        (place != nullptr ? layout_.groups[place->pipeline] : group_with(role, use.ranks, use.size))
            .communicators;
    if (std::find(ids.begin(), ids.end(), key.first) == ids.end()) ids.push_back(key.first);
  }

  const RankGroup& ranks_;
  Layout layout_;
  PipelinePlaces places_;
  CommunicatorUses uses_;
  std::map<std::pair<std::vector<Rank>, GroupRole>, size_t> groups_;  // their places in the layout
};

}  // namespace

Layout find_layout(const RankGroup& ranks, size_t steps) {
  return LayoutFinder(ranks, steps).find();
}

GroupRole role_in(const Layout& layout, const Flow& flow) {
  const auto known = layout.roles.find(use_key(flow));
  return known == layout.roles.end() ? GroupRole::unknown : known->second;
}

}  // namespace gpu_profile
