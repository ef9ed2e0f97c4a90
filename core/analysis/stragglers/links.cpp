#include "core/analysis/stragglers/links.hpp"

#include "core/analysis/stragglers/late_ranks.hpp"
#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

// The ranks on a slow link lose about as much as each other, and more than those that only share a
// communicator.
constexpr Percent least_lag_on_slow_link{90};
// Half of the ranks may share a communicator with a slow link, so the median would be a slowed one.
constexpr double unslowed_quantile = 0.25;
// Where more of a rank's collectives are not surely matched, what seems a transfer may be waiting.
constexpr Percent most_doubtful_collectives{10};
// A member's transfers are slowed too if they take this much of the usual time.
constexpr Percent least_slowed_transfer{105};

// Each of the culprit's communicators becomes as fast as its like on other ranks, for the members that it
// slows.
Remedies mend_links(const RankGroup& group, const RankSummary& culprit) {
  const auto each = [](const MatchedTraffic& use) { return divided(use.transfer, use.calls); };
  Remedies remedies;
  for (size_t place = 0; const MatchedTraffic& slow : culprit.get<Workload>().communicators) {
    std::vector<Time> times;
    std::map<const RankSummary*, Time> members;
    for (const RankSummary* rank : group) {
      const std::vector<MatchedTraffic>& uses = rank->get<Workload>().communicators;
      if (place < uses.size()) times.push_back(each(uses[place]));
      for (const MatchedTraffic& use : uses) {
        if (use.communicator == slow.communicator) members[rank] = each(use);
      }
    }
    ++place;
    const Time usual = quantile(times, unslowed_quantile);
    if (!exceeds(each(slow), least_slowed_transfer, usual)) continue;
    RankGroup slowed;
    for (const auto& [rank, time] : members) {
      if (2 * (time - usual) > each(slow) - usual) slowed.push_back(rank);
    }
    remedies.push_back({.ranks = numbers_of(slowed),
                        .part = Remedy::Part::transfer,
                        .factor = ratio(usual, each(slow)),
                        .communicators = {slow.communicator}});
  }
  return remedies;
}

// A slow link slows every rank of each communicator that it is in, so the culprits are the ranks
// whose transfers lose the most: those that all the slow communicators share.
std::optional<Straggler> network_straggler(const RankGroup& group, const Roles& roles, const StepGrid& grid,
                                           Time clock_error) {
  const std::vector<Comparison> whole = compare_cells(group, grid, &Cell::whole_transfer);
  std::multimap<Time, size_t, std::greater<>> slow;
  for (size_t rank = 0; rank < group.size(); ++rank) {
    // A clock that is ahead makes each of its host's transfers seem longer.
    const Time lag = whole[rank].total_lag();
    if (is_lasting(whole[rank].lag(), Time(0), grid) &&
        divided(lag, group[rank]->get<Workload>().collectives) > clock_error)
      slow.emplace(lag, rank);
  }
  if (slow.empty()) return std::nullopt;
  const auto [most, first] = *slow.begin();
  // Ranks that share a GPU take turns on it, which looks the same.
  if (roles.shares_gpu(*group[first])) return std::nullopt;
  Straggler straggler;
  straggler.cause = "network";
  Time exposed{0};
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell)
    exposed += group[first]->cells[cell].transfer;
  std::vector<Time> totals;
  for (const Comparison& rank : whole) totals.push_back(rank.total_own());
  straggler.own = totals[first];
  straggler.others = quantile(totals, unslowed_quantile);
  straggler.cost = std::min(straggler.own - straggler.others, exposed);
  if (!reaches(straggler.cost, least_straggler_cost, grid.compared_time())) return std::nullopt;
  for (const auto& [lag, rank] : slow) {
    if (reaches(lag, least_lag_on_slow_link, most)) straggler.ranks.push_back(group[rank]);
  }
  straggler.late_cells = whole[first].own.size();
  straggler.remedies = mend_links(group, *group[first]);
  return straggler;
}

}  // namespace

void add_slow_links(const RankGroup& peers, const Roles& roles, const Judged& judged,
                    std::vector<Straggler>& all) {
  RankGroup matched = peers;
  std::erase_if(matched, [](const RankSummary* rank) {
    return exceeds(rank->get<Workload>().doubtful, most_doubtful_collectives,
                   rank->get<Workload>().collectives);
  });
  for (const RankGroup& group : alike_in_traffic(std::move(matched))) {
    if (group.size() < 2) continue;
    if (auto found = network_straggler(group, roles, judged.program.grid, judged.clock_error))
      all.push_back(*found);
  }
}

}  // namespace gpu_profile
