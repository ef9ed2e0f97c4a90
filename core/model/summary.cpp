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

void sort_by_cost(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::pair(a.kind == "hang", a.cost_total) > std::pair(b.kind == "hang", b.cost_total);
  });
}

RankGroup Summary::latest_ranks() const {
  RankGroup latest;
  for (const RankSummary& rank : ranks) {
    if (rank.identity.latest) latest.push_back(&rank);
  }
  return latest;
}

Breakdown Summary::total_breakdown(bool in_steps) const {
  Breakdown parts = breakdown({});
  for (const RankSummary& rank : ranks) {
    GpuTime time = rank.gpu_time.value_or(GpuTime());
    if (in_steps) {
      const bool is_split = time.is_split();
      time = {};
      for (size_t index = grid.first_steady; index < grid.end_steady; ++index) {
        const Cell& cell = rank.cells[index];
        time.compute += cell.compute;
        time.comm += cell.wait + cell.transfer;
        time.wait += cell.wait;
        time.copy += cell.copy;
        time.idle += cell.idle;
      }
      if (!is_split) time.unmatched = time.comm;
    }
    const Breakdown own = breakdown(time);
    for (size_t part = 0; part < parts.size(); ++part) parts[part].time += own[part].time;
  }
  return parts;
}

}  // namespace gpu_profile
