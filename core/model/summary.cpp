#include "core/model/summary.hpp"

#include <fmt/core.h>

#include <set>

namespace gpu_profile {

std::vector<Rank> numbers_of(const RankGroup& ranks) {
  std::set<Rank> numbers;
  for (const RankSummary* rank : ranks) numbers.insert(rank->identity.rank);
  return {numbers.begin(), numbers.end()};
}

std::string name_with_places(const RankGroup& ranks) {
  std::set<std::string, decltype(&natural_less)> hosts(natural_less);
  for (const RankSummary* rank : ranks) hosts.insert(rank->process.host);
  std::string places = name_hosts({hosts.begin(), hosts.end()});
  if (ranks.size() == 1 && ranks[0]->gpus.size() == 1)
    places += fmt::format(", GPU {}", ranks[0]->gpus[0].gpu.ordinal);
  return name_ranks(numbers_of(ranks)) + " (" + places + ")";
}

Breakdown steady_breakdown(const RankGroup& ranks) {
  Breakdown parts = breakdown({});
  for (const RankSummary* rank : ranks) parts += breakdown(rank->steady);
  return parts;
}

RankGroup Summary::ranks_of(size_t program) const {
  RankGroup own;
  for (const RankSummary& rank : ranks) {
    if (rank.identity.program == program) own.push_back(&rank);
  }
  return own;
}

std::vector<RankGroup> Summary::ranks_by_program() const {
  std::vector<RankGroup> groups(programs.size());
  for (const RankSummary& rank : ranks) groups.at(rank.identity.program).push_back(&rank);
  return groups;
}

}  // namespace gpu_profile
