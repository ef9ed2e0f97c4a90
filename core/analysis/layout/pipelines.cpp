#include "core/analysis/layout/pipelines.hpp"

#include <numeric>
#include <set>

#include "core/analysis/layout/traffic.hpp"

namespace gpu_profile {
namespace {

// The link from the last stage back to the first carries (v - 1) / v of what the others do, with v virtual
// stages on each rank, or only a token or a loss. In a ring all links carry the same.
constexpr Percent most_on_closing_link{97};
// A link that carries less of what a rank's busiest one does has only a loss, labels or shapes.
constexpr Percent least_of_busiest_link{0.1};
// What the last stage returns to the first is a token or a loss, if it is less of what that one sends.
constexpr Percent least_of_activations{10};
// The edges of the steady steps cut a few messages off, so a count for each step is whole only within this.
constexpr double most_off_whole = 0.25, most_share_off_whole = 0.02;

// All that two ranks send each other. Each array has the sends of the lower rank, and then the other's.
struct RankLink {
  std::array<uint64_t, 2> bytes{}, bursts{}, forward_bursts{};
  uint64_t one_way_bursts = 0;
  std::set<uint64_t> communicators;

  [[nodiscard]] uint64_t weight() const { return bytes[0] + bytes[1]; }
};

// Ranks are numbered by their place in the program's list.
class PipelineFinder {
 public:
  PipelineFinder(const RankGroup& ranks, size_t steps)
      : ranks_(ranks), steps_(std::max<size_t>(steps, 1)), has_steps_(steps > 0) {}

  std::vector<LayoutGroup> find() && {
    join_channels();
    join_stages();
    std::vector<LayoutGroup> pipelines;
    std::vector<bool> seen(ranks_.size());
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
      if (seen[rank] || (neighbours_[rank].empty() && !lost_.contains(rank))) continue;
      std::vector<size_t> members{rank};
      seen[rank] = true;
      for (size_t next = 0; next < members.size(); ++next) {
        for (const size_t other : neighbours_[members[next]]) {
          if (!seen[other]) members.push_back(other);
          seen[other] = true;
        }
      }
      if (const std::vector<size_t> chain = chain_of(members); shows_pipeline(chain))
        pipelines.push_back(group_of(chain));
    }
    return pipelines;
  }

 private:
  [[nodiscard]] const Traffic& traffic(size_t rank) const { return ranks_[rank]->get<Traffic>(); }
  [[nodiscard]] const RankLink& link(size_t one, size_t other) const {
    static const RankLink none;
    const auto found = links_.find(std::minmax(one, other));
    return found == links_.end() ? none : found->second;
  }
  static size_t side(size_t from, size_t to) { return from < to ? 0 : 1; }
  [[nodiscard]] bool is_regular(uint64_t bursts) const { return bursts * 2 > steps_; }

  void join_channels() {
    std::map<uint64_t, std::array<std::pair<size_t, const ChannelEnd*>, 2>> channels;
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
      for (const ChannelEnd& end : traffic(rank).channels)
        channels[end.channel][end.sends ? 0 : 1] = {rank, &end};
    }
    for (const auto& [channel, ends] : channels) {
      const auto [from, sent] = ends[0];
      const auto [to, received] = ends[1];
      if (sent == nullptr || received == nullptr) {
        const auto [rank, end] = ends[sent == nullptr ? 1 : 0];
        if (is_regular(end->bursts)) lost_[rank].insert(end->communicator);
        continue;
      }
      if (from == to) continue;
      RankLink& both = links_[std::minmax(from, to)];
      both.bytes[side(from, to)] += sent->bytes;
      both.bursts[side(from, to)] += sent->bursts;
      both.forward_bursts[side(from, to)] += sent->forward_bursts;
      both.one_way_bursts += sent->one_way_bursts + received->one_way_bursts;
      both.communicators.insert(sent->communicator);
    }
  }

  // A pipeline fills and drains, so its ranks sometimes send without receiving. In a halo exchange and in
  // ring attention they never do, and what they send comes round again. The middle of a pipeline that only
  // goes forward may be as busy, but its links lie on no cycle.
  void join_stages() {
    std::vector<std::set<size_t>> to(ranks_.size()), from(ranks_.size());
    std::vector<uint64_t> busiest(ranks_.size());
    for (const auto& [ends, both] : links_) {
      for (const auto& [sender, receiver] : {ends, std::pair(ends.second, ends.first)}) {
        busiest[sender] = std::max(busiest[sender], both.weight());
        if (is_regular(both.one_way_bursts) || both.bytes[side(sender, receiver)] == 0) continue;
        to[sender].insert(receiver);
        from[receiver].insert(sender);
      }
    }
    std::vector<size_t> pending(ranks_.size());
    std::iota(pending.begin(), pending.end(), 0);
    while (!pending.empty()) {
      const size_t rank = pending.back();
      pending.pop_back();
      if (!to[rank].empty() && !from[rank].empty()) continue;
      for (const size_t other : std::exchange(to[rank], {})) from[pending.emplace_back(other)].erase(rank);
      for (const size_t other : std::exchange(from[rank], {})) to[pending.emplace_back(other)].erase(rank);
    }
    for (const auto& [ends, both] : links_) {
      const auto [low, high] = ends;
      if (to[low].contains(high) || to[high].contains(low) || !is_regular(both.bursts[0] + both.bursts[1]) ||
          !reaches(both.weight(), least_of_busiest_link, std::min(busiest[low], busiest[high])))
        continue;
      neighbours_[low].push_back(high);
      neighbours_[high].push_back(low);
    }
  }

  // In the order of the stages; empty if the members form no chain.
  [[nodiscard]] std::vector<size_t> chain_of(const std::vector<size_t>& members) const {
    std::optional<size_t> end;
    for (const size_t rank : members) {
      if (neighbours_[rank].size() > 2) return {};
      if (neighbours_[rank].size() < 2) end = std::min(end.value_or(rank), rank);
    }
    std::vector<size_t> chain{end.value_or(members[0])};
    while (chain.size() < members.size()) {
      const std::vector<size_t>& next = neighbours_[chain.back()];
      chain.push_back(next[chain.size() > 1 && next[0] == chain[chain.size() - 2] ? 1 : 0]);
    }
    if (!end && !open_ring(chain)) return {};
    if (chain.size() > 1 && is_reversed(chain)) std::reverse(chain.begin(), chain.end());
    return chain;
  }

  // A ring that lacks a rank is a chain too.
  [[nodiscard]] bool shows_pipeline(const std::vector<size_t>& chain) const {
    return std::any_of(chain.begin(), chain.end(), [&](size_t rank) {
      const std::vector<ChannelEnd>& ends = traffic(rank).channels;
      return std::any_of(ends.begin(), ends.end(),
                         [&](const ChannelEnd& end) { return is_regular(end.one_way_bursts); });
    });
  }

  bool open_ring(std::vector<size_t>& ring) const {
    std::vector<uint64_t> weights;  // of the link that leads to each
    for (size_t before = ring.back(); const size_t rank : ring)
      weights.push_back(link(std::exchange(before, rank), rank).weight());
    const auto lightest = std::min_element(weights.begin(), weights.end());
    std::rotate(ring.begin(), ring.begin() + (lightest - weights.begin()), ring.end());
    return !exceeds(*lightest, most_on_closing_link, median(weights));
  }

  // The first stage begins a step with a send. Where no step shows, it sends the most, or has the lower rank.
  [[nodiscard]] bool is_reversed(const std::vector<size_t>& chain) const {
    const int front = traffic(chain.front()).sends_first, back = traffic(chain.back()).sends_first;
    if (front > 0 ? back <= 0 : back > 0 || (front < 0) != (back < 0)) return back > front;
    const RankLink& first = link(chain[0], chain[1]);
    const uint64_t onwards = first.bytes[side(chain[0], chain[1])], backwards = first.weight() - onwards;
    return onwards > 2 * backwards || backwards > 2 * onwards ? backwards > onwards
                                                              : chain.back() < chain.front();
  }

  // Nothing unless it is a whole number.
  [[nodiscard]] std::optional<int> in_each_step(uint64_t count) const {
    const double mean = static_cast<double>(count) / static_cast<double>(steps_);
    if (!has_steps_ ||
        std::abs(mean - std::round(mean)) > std::max(most_off_whole, mean * most_share_off_whole))
      return std::nullopt;
    return static_cast<int>(std::lround(mean));
  }

  // With m micro-batches and v virtual stages, each rank hands on m * v results, and the last m * (v - 1).
  void count_micro_batches(const std::vector<size_t>& chain, LayoutGroup& group) const {
    const size_t first = chain.front(), last = chain.back(), before_last = chain[chain.size() - 2];
    const Traffic& of_last = traffic(last);
    const RankLink& opening = link(first, chain[1]);
    const RankLink& closing = link(last, first);
    uint64_t onwards = opening.bursts[side(first, chain[1])];
    uint64_t round = closing.bursts[side(last, first)];
    if (chain.size() == 2 && of_last.trains) {
      // Both passes then go both ways on the one link.
      if (!of_last.knows_passes || !traffic(first).knows_passes) return;
      onwards = opening.forward_bursts[side(first, last)];
      round = closing.forward_bursts[side(last, first)];
      // A schedule that sends the results of both passes at once has fewer.
      if (in_each_step(onwards + round) != in_each_step(opening.bursts[side(first, last)])) return;
    } else if (!reaches(closing.bytes[side(last, first)], least_of_activations,
                        opening.bytes[side(first, chain[1])])) {
      round = 0;
    }
    // A schedule in the shape of a V turns round at the last rank.
    if (chain.size() > 2 && of_last.knows_passes &&
        is_regular(link(last, before_last).forward_bursts[side(last, before_last)]))
      return;
    const int all = in_each_step(onwards).value_or(0);
    const int micro_batches = all - in_each_step(round).value_or(all);
    if (micro_batches <= 0 || all % micro_batches != 0) return;
    group.micro_batches = micro_batches;
    group.virtual_stages = all / micro_batches;
  }

  [[nodiscard]] LayoutGroup group_of(const std::vector<size_t>& chain) const {
    LayoutGroup group{.role = GroupRole::pipeline, .size = static_cast<int>(chain.size())};
    std::set<uint64_t> communicators;
    for (size_t before = chain.back(); const size_t rank : chain) {
      group.ranks.push_back(ranks_[rank]->identity.rank);
      const std::set<uint64_t>& used = link(std::exchange(before, rank), rank).communicators;
      communicators.insert(used.begin(), used.end());
      if (const auto lost = lost_.find(rank); lost != lost_.end()) {
        group.size = 0;
        communicators.insert(lost->second.begin(), lost->second.end());
      }
    }
    group.communicators.assign(communicators.begin(), communicators.end());
    if (group.size > 0) count_micro_batches(chain, group);
    return group;
  }

  const RankGroup& ranks_;
  size_t steps_;
  bool has_steps_;
  std::map<std::pair<size_t, size_t>, RankLink> links_;
  std::map<size_t, std::set<uint64_t>>
      lost_;  // the communicators in which a rank's neighbour is not recorded
  std::vector<std::vector<size_t>> neighbours_{ranks_.size()};
};

}  // namespace

std::vector<LayoutGroup> find_pipelines(const RankGroup& ranks, size_t steps) {
  // A stencil whose halos go only one way forms a chain too.
  const bool runs_model = std::any_of(
      ranks.begin(), ranks.end(), [](const RankSummary* rank) { return rank->get<Traffic>().runs_model; });
  return runs_model ? PipelineFinder(ranks, steps).find() : std::vector<LayoutGroup>();
}

}  // namespace gpu_profile
