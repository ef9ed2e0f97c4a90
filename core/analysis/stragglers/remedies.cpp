#include "core/analysis/stragglers/remedies.hpp"

namespace gpu_profile {
namespace {

Remedy remedy_among(const Standard& standard, const Straggler& straggler) {
  using Part = Remedy::Part;
  const std::vector<Rank> all = numbers_of(standard.peers), named = numbers_of(straggler.ranks);
  // No rank shows how short a stage of its own could be, and moving layers helps whatever slows it.
  if (straggler.cause == "imbalance" ||
      (straggler.is_a_stage && straggler.lasting && straggler.cause.empty()))
    return {.kind = Remedy::Kind::share_by_step, .ranks = all, .cells = straggler.cells};
  std::vector<Rank> late, on_time;
  std::partition_copy(all.begin(), all.end(), std::back_inserter(late), std::back_inserter(on_time),
                      [&](Rank rank) { return std::binary_search(named.begin(), named.end(), rank); });
  // Ranks that take turns in being late are each other's standard.
  if (straggler.moves || on_time.empty()) on_time = all;
  return {.kind = Remedy::Kind::match_peers,
          .ranks = late,
          .part = straggler.computes            ? Part::compute
                  : straggler.cause == "copies" ? Part::copy
                                                : Part::idle,
          .peers = standard.fast != nullptr ? std::vector{standard.fast->identity.rank} : on_time,
          .cells = straggler.cells,
          .range = straggler.cause == "host" ? std::optional(straggler.range) : std::nullopt};
}

}  // namespace

Remedies remedies_for(const Straggler& straggler) {
  Remedies remedies = straggler.remedies;
  for (const auto& standard : straggler.standards) remedies.push_back(remedy_among(*standard, straggler));
  return remedies;
}

}  // namespace gpu_profile
