#include "core/analysis/replay/even_work.hpp"

#include <unordered_map>

#include "core/base/disjoint_sets.hpp"
#include "core/base/statistics.hpp"
#include "core/model/communicators.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile::replay {
namespace {

// Libraries pick other kernels for other sizes, so like passes differ a little in their number. A backward
// pass has about twice those of a forward pass.
constexpr double ratio_of_unlike_counts = 1.3;

struct ComputedPass {
  std::span<Node> nodes;
  uint64_t kind = 0;

  [[nodiscard]] Time compute() const {
    Time sum{0};
    for (const Node& node : nodes) sum += node.op == Op::compute ? node.length : Time(0);
    return sum;
  }
};

bool even_out(const std::vector<ComputedPass>& passes) {
  std::unordered_map<uint64_t, std::pair<Time, size_t>> sums;
  for (const ComputedPass& pass : passes) {
    auto& [sum, count] = sums[pass.kind];
    sum += pass.compute();
    ++count;
  }
  for (const ComputedPass& pass : passes) {
    const auto [sum, count] = sums[pass.kind];
    const double factor = ratio(divided(sum, count), pass.compute());
    for (Node& node : pass.nodes)
      node.length = node.op == Op::compute ? scaled(node.length, factor) : node.length;
  }
  return sums.size() < passes.size();
}

}  // namespace

// An all-to-all that is made of sends and receives has a meeting for each pair of ranks, and those are
// joined.
bool even_out_meetings(const ScenarioRanks& ranks, const std::function<bool(const Label&)>& is_meant) {
  DisjointSets<uint64_t> meetings;
  std::vector<ComputedPass> passes;
  for (Scenario::OfRank* rank : ranks) {
    Index first = 0;
    const Visit* previous = nullptr;
    for (const Visit& visit : rank->graph->visits) {
      const Node& transfer = rank->nodes[visit.node];
      if (!transfer.is_transfer() || !is_meant(rank->graph->labels[transfer.label])) continue;
      if (previous != nullptr && previous->node == visit.node) meetings.join(previous->key, visit.key);
      previous = &visit;
      const Index arrival = rank->graph->edges_of(visit.node)[0].from;
      if (arrival < first) continue;
      // The first pass has begun before the stretch.
      if (first > 0) passes.push_back({std::span(rank->nodes).subspan(first, arrival - first), visit.key});
      first = arrival + 1;
    }
  }
  for (ComputedPass& pass : passes) pass.kind = meetings.root_of(pass.kind);
  return even_out(passes);
}

bool even_out_passes(const ScenarioRanks& ranks, const std::function<bool(size_t step)>& is_meant) {
  std::vector<ComputedPass> passes;
  for (Scenario::OfRank* rank : ranks) {
    std::vector<uint64_t> ranges;  // by label
    for (const Label& label : rank->graph->labels)
      ranges.push_back(recording::checksum(path_text(label.range)));
    Node *first = nullptr, *last = nullptr;
    double kernels = 0;
    const auto end_pass = [&] {
      if (first != nullptr && is_meant(first->step)) {
        const auto size = static_cast<uint64_t>(std::log(kernels) / std::log(ratio_of_unlike_counts));
        passes.push_back(
            {{first, last + 1}, hash_of({first->step, ranges[first->label], ranges[last->label], size})});
      }
      first = nullptr;
      kernels = 0;
    };
    for (Node& node : rank->nodes) {
      const bool computes = node.op == Op::compute;
      if (node.op == Op::arrival || node.op == Op::host_arrival ||
          (computes && first != nullptr && node.step != first->step))
        end_pass();
      if (!computes || node.is_fixed) continue;
      if (first == nullptr) first = &node;
      last = &node;
      kernels += node.launches;
    }
    end_pass();
  }
  return even_out(passes);
}

}  // namespace gpu_profile::replay
