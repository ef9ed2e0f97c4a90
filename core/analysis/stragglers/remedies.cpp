#include "core/analysis/stragglers/remedies.hpp"

#include <set>

#include "core/analysis/stragglers/workload.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// All of them, if none is free of the delay.
std::vector<Rank> peers_on_time(const Straggler& straggler) {
  const std::vector<Rank> all = numbers_of(*straggler.peers), late = numbers_of(straggler.ranks);
  std::vector<Rank> others;
  std::set_difference(all.begin(), all.end(), late.begin(), late.end(), std::back_inserter(others));
  return straggler.moves || others.empty() ? all : others;
}

// Every member of a communicator is slowed by one member's link.
Remedy mend_link(const Straggler& straggler) {
  std::set<uint64_t> slowed;
  for (const RankSummary* rank : straggler.ranks) {
    for (const auto& [communicator, total] : rank->get<Workload>().transfers) slowed.insert(communicator);
  }
  return {.part = Remedy::Part::transfer,
          .factor = ratio(straggler.others, straggler.own),
          .communicators = {slowed.begin(), slowed.end()}};
}

}  // namespace

Remedies remedies_for(const Straggler& straggler) {
  using Part = Remedy::Part;
  if (straggler.cause == "network") return {mend_link(straggler)};
  if (straggler.cause == "imbalance") {
    RankGroup all = *straggler.peers;
    all.insert(all.end(), straggler.ranks.begin(), straggler.ranks.end());
    return {{.kind = Remedy::Kind::share_by_step, .ranks = numbers_of(all), .cells = straggler.cells}};
  }
  const bool on_host = straggler.cause == "host";
  return {{.kind = Remedy::Kind::match_peers,
           .ranks = numbers_of(straggler.ranks),
           .part = on_host || straggler.starts_late ? Part::idle
                   : straggler.cause == "copies"    ? Part::copy
                                                    : Part::compute,
           .peers = peers_on_time(straggler),
           .cells = straggler.cells,
           .range = on_host ? std::optional(straggler.range) : std::nullopt}};
}

Remedies even_out_stages(const std::vector<RankGroup>& stages, const StepGrid& grid) {
  std::vector<Time> computing;
  Time sum{0};
  for (const RankGroup& stage : stages) {
    std::vector<Time> totals;
    for (const RankSummary* rank : stage) {
      Time& total = totals.emplace_back(0);
      for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell)
        total += rank->cells[cell].compute;
    }
    sum += computing.emplace_back(median(totals));
  }
  Remedies remedies;
  for (size_t stage = 0; stage < stages.size(); ++stage)
    remedies.push_back(
        {.ranks = numbers_of(stages[stage]), .factor = ratio(divided(sum, stages.size()), computing[stage])});
  return remedies;
}

}  // namespace gpu_profile
