#include "core/analysis/host/idle_tree.hpp"

#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "core/base/statistics.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile {
namespace {

// A pixel of a wide screen. What has less of a rank's idle time is not told apart.
constexpr size_t parts_of_idle_sum = 2048;
// The ranks' own trees have about this many leaves together, at 16 bytes each on the way to the root. In the
// largest jobs a rank still has each place with a sixteenth of its idle time.
constexpr size_t leaves_of_all_ranks = 65'536, fewest_parts_of_rank = 16;
// Ranks of one program share their stacks. Only a sum of ranks that do not has more leaves.
constexpr size_t most_leaves_of_sum = 8 * parts_of_idle_sum;

// It changes seldom as ranks are added, and pruning twice gives what the coarser pruning alone does. So the
// order in which trees merge does not matter.
size_t parts_of_each(size_t ranks) {
  return std::clamp(leaves_of_all_ranks / std::bit_ceil(ranks), fewest_parts_of_rank, parts_of_idle_sum);
}

}  // namespace

// A file's name is enough to tell it, and the rest of its path may differ from node to node.
uint64_t IdleTree::place(uint64_t parent, IdlePlace::Kind kind, Frame frame) {
  const std::string text = std::to_string(parent) + ' ' + std::to_string(static_cast<int>(kind)) + ' ' +
                           std::to_string(frame.line) + ' ' + frame.file.substr(frame.file.rfind('/') + 1) +
                           '\n' + frame.function;
  const uint64_t key = std::max(recording::checksum(text), root + 1);
  places.try_emplace(key, IdlePlace{parent, kind, std::move(frame)});
  return key;
}

void IdleTree::set_rank(Rank rank, int attempt, RankIdle idle) {
  std::erase_if(idle.times, [](const auto& one) { return one.second <= Time(0); });
  sum = idle.times = pruned(idle.times, parts_of_idle_sum);
  ranks[{rank, attempt}] = std::move(idle);
  forget_unused_places();
}

IdleTimes IdleTree::pruned(const IdleTimes& times, size_t parts) const {
  std::unordered_map<uint64_t, Time> within;
  for (const auto& [leaf, time] : times) {
    for (uint64_t key = leaf; key != root; key = places.at(key).parent) within[key] += time;
    within[root] += time;
  }
  const Time least = divided(within[root], parts);
  IdleTimes kept;
  for (const auto& [leaf, time] : times) {
    uint64_t key = leaf;
    while (key != root && within[key] < least) key = places.at(key).parent;
    kept[key] += time;
  }
  return kept;
}

IdleTree& IdleTree::operator+=(const IdleTree& added) {
  has_stacks |= added.has_stacks;
  for (const auto& [key, place] : added.places) {
    const auto [known, is_new] = places.try_emplace(key, place);
    if (!is_new && place.frame < known->second.frame) known->second = place;
  }
  for (const auto& [key, time] : added.sum) sum[key] += time;
  const size_t parts = parts_of_each(ranks.size() + added.ranks.size());
  const bool gets_coarser = parts < parts_of_each(ranks.size());
  if (gets_coarser) {
    for (auto& [rank, idle] : ranks) idle.times = pruned(idle.times, parts);
  }
  for (const auto& [rank, idle] : added.ranks) ranks[rank] = {pruned(idle.times, parts), idle.samples};
  if (sum.size() > most_leaves_of_sum) {
    sum = pruned(sum, parts_of_idle_sum);
    forget_unused_places();
  }
  return *this;
}

void IdleTree::forget_unused_places() {
  std::unordered_set<uint64_t> used{root};
  const auto note = [&](const IdleTimes& times) {
    for (const auto& [leaf, time] : times) {
      for (uint64_t key = leaf; used.insert(key).second;) key = places.at(key).parent;
    }
  };
  note(sum);
  for (const auto& [rank, idle] : ranks) note(idle.times);
  std::erase_if(places, [&](const auto& place) { return !used.contains(place.first); });
}

}  // namespace gpu_profile
