// Chooses the ranks to replay.
#include <numeric>
#include <set>

#include "core/analysis/replay/savings.hpp"
#include "core/base/disjoint_sets.hpp"

namespace gpu_profile::replay {
namespace {

// A finding about up to this many ranks has all of them in the replay.
constexpr size_t most_named_ranks = 16;
// One copy of the model has to be replayed whole, and may exceed the limit this many times.
constexpr uint64_t most_excess_of_one_copy = 2;

// Ranks that take turns on one GPU delay each other's work, and a rank in short form has no calls.
std::vector<Rank> excused_ranks(const RankGroup& ranks) {
  std::map<std::string_view, size_t> users;
  for (const RankSummary* rank : ranks) {
    for (const DeviceTime& device : rank->gpus)
      users[device.gpu.uuid] += device.gpu.uuid.empty() || !device.gpu_time ? 0 : 1;
  }
  RankGroup excused = ranks;
  std::erase_if(excused, [&](const RankSummary* rank) {
    return !rank->process.reduced &&
           std::none_of(rank->gpus.begin(), rank->gpus.end(),
                        [&](const DeviceTime& device) { return users[device.gpu.uuid] > 1; });
  });
  return numbers_of(excused);
}

// The ranks that are tied together by anything but data parallelism. Those of findings come first, and the
// others in an order that spreads any first few over the job.
std::vector<RankGroup> copies_of_model(const Program& program, const RankGroup& ranks) {
  DisjointSets<Rank> tied;
  for (const LayoutGroup& group : program.layout.groups) {
    if (group.role == GroupRole::data) continue;
    for (const Rank rank : group.ranks) tied.join(group.ranks[0], rank);
  }
  std::set<Rank> named;
  for (const Finding& finding : program.findings) {
    if (finding.ranks.size() > most_named_ranks) continue;
    for (const Rank rank : finding.ranks) named.insert(tied.root_of(rank));
  }
  std::map<std::pair<bool, uint64_t>, RankGroup> copies;
  for (const RankSummary* rank : ranks) {
    const Rank root = tied.root_of(rank->identity.rank);
    copies[{!named.contains(root), hash_of({static_cast<uint64_t>(number(root))})}].push_back(rank);
  }
  std::vector<RankGroup> ordered;
  for (auto& [key, copy] : copies) ordered.push_back(std::move(copy));
  return ordered;
}

uint64_t nodes_of(const RankGroup& ranks) {
  return std::transform_reduce(ranks.begin(), ranks.end(), uint64_t{0}, std::plus<>(),
                               [](const RankSummary* rank) { return rank->get<GraphSize>().nodes; });
}

}  // namespace

Order order_for(Program& program, const RankGroup& ranks, uint64_t most_nodes) {
  if (nodes_of(ranks) == 0) return {};
  RankGroup with_holes = ranks;
  std::erase_if(with_holes, [](const RankSummary* rank) { return !rank->has_holes(); });
  if (!with_holes.empty()) {
    program.replay.doubt =
        "No savings are given, since records are missing from " + name_ranks(numbers_of(with_holes)) + ".";
    return {};
  }
  RankGroup chosen;
  if (nodes_of(ranks) <= most_nodes) {
    chosen = ranks;
  } else {
    // A rank needs a peer to be compared with, so there are two copies if they can be had.
    for (uint64_t nodes = 0, count = 0; const RankGroup& copy : copies_of_model(program, ranks)) {
      nodes += nodes_of(copy);
      if (nodes > most_nodes * (count++ < 2 ? most_excess_of_one_copy : 1)) break;
      chosen.insert(chosen.end(), copy.begin(), copy.end());
    }
  }
  if (chosen.empty()) {
    program.replay.doubt =
        "No savings are given, since the ranks that depend on each other have too many operations in a step "
        "to be replayed.";
    return {};
  }
  Order order{numbers_of(chosen), excused_ranks(ranks), {}, chosen.size() == ranks.size()};
  for (const Finding& finding : program.findings) order.remedies.push_back(finding.remedies);
  return order;
}

}  // namespace gpu_profile::replay
