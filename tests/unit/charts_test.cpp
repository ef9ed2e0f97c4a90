// What the charts need from the ranks stays small and exact, in whatever order it is summed.
#include <random>

#include "core/analysis/host/idle_tree.hpp"
#include "core/analysis/memory/history.hpp"
#include "core/report/charts/charts.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

Time total_of_idle(const IdleTimes& times) {
  Time sum{0};
  for (const auto& [key, time] : times) sum += time;
  return sum;
}

// Half of its 4 s are at one line, and the rest is spread at random over 40 others.
IdleTree scattered_idle_tree(int rank) {
  IdleTree tree;
  RankIdle idle;
  const auto leaf = [&](uint32_t line) {
    const uint64_t caller =
        tree.place(IdleTree::root, IdlePlace::Kind::own_frame, {"main", "a.py", line % 4});
    return tree.place(caller, IdlePlace::Kind::own_frame, {"load", "b.py", line});
  };
  idle.times[leaf(100)] = 2s;
  std::minstd_rand random(static_cast<uint32_t>(rank + 1));
  for (int sample = 0; sample < 20; ++sample) idle.times[leaf(static_cast<uint32_t>(random() % 40))] += 100ms;
  tree.set_rank(static_cast<Rank>(rank), 0, std::move(idle));
  return tree;
}

MemoryHistory rising_history(int rank, uint64_t peak) {
  std::vector<Time> edges;
  for (Time edge{0}; edge < 300s; edge += 1s) edges.push_back(edge);
  CurveMaker curve(edges);
  curve.add(10s, 1);
  curve.add({100s, 101s}, {0, peak}, 5);
  return {{{.rank = static_cast<Rank>(rank),
            .ran_out = rank == 2,
            .held = peak,
            .allocated = curve.until(200s),
            .reserved = {},
            .used = {}}}};
}

}  // namespace

TEST(idle_trees_of_many_ranks_keep_their_totals_and_stay_small_in_any_order) {
  constexpr int ranks = 4096, on_node = 64;
  IdleTree in_turn, by_nodes, node;
  for (int rank = 0; rank < ranks; ++rank) {
    in_turn += scattered_idle_tree(rank);
    node += scattered_idle_tree(ranks - 1 - rank);
    if (node.ranks.size() == on_node) by_nodes += from_wire<IdleTree>(to_wire(std::exchange(node, {})));
  }
  EXPECT(to_wire(in_turn) == to_wire(by_nodes));
  EXPECT_EQ(total_of_idle(in_turn.sum), Time(ranks * 4s));
  EXPECT_EQ(in_turn.sum.size(), 41);
  for (const auto& [rank, idle] : in_turn.ranks) {
    EXPECT_EQ(total_of_idle(idle.times), Time(4s));
    EXPECT_EQ(in_turn.places.at(largest_entry(idle.times).first).frame.line, 100);
  }
  EXPECT(to_wire(in_turn).size() < 200 * size_t{ranks});
}

TEST(memory_has_the_curves_of_the_fullest_ranks_and_the_range_of_the_others) {
  MemoryHistory all = rising_history(0, 100);
  for (int rank = 1; rank < 10; ++rank) all += rising_history(rank, 100 + 10 * static_cast<uint64_t>(rank));
  std::vector<int> kept;
  for (const RankHistory& history : all.fullest) kept.push_back(number(history.rank));
  EXPECT_EQ(kept, (std::vector{2, 9, 8, 7}));
  EXPECT_EQ(all.other_ranks, 6);
  EXPECT_EQ(std::pair(all.others[100].least, all.others[100].most),
            (std::pair<uint64_t, uint64_t>(100, 160)));
  const ByteCurve& curve = all.fullest[1].allocated;
  EXPECT(!curve[9].is_known() && !curve[201].is_known());
  EXPECT_EQ((std::vector{curve[50].most, curve[100].most, curve[200].most}),
            (std::vector<uint64_t>{1, 190, 5}));
}

TEST(the_heat_map_of_a_large_and_noisy_job_has_fewer_columns_and_stays_small) {
  constexpr int ranks = 1024, steps = 400;
  Summary summary;
  summary.steps.emplace();
  summary.grid.steps_in_cell = 1;
  for (int edge = 0; edge <= steps; ++edge) summary.grid.edges.emplace_back(edge * 1s);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same job each time
  const auto part = [&] { return Time(static_cast<int64_t>(random() % 300) * 1ms); };
  for (RankSummary& rank : summary.ranks = std::vector<RankSummary>(ranks)) {
    while (rank.cells.size() < steps)
      rank.cells.push_back({.compute = part(), .wait = part(), .idle = part()});
  }
  const Json heat = heat_chart(summary);
  EXPECT(heat.dump().size() < 800'000);
  EXPECT(heat["columns"].size() >= 100 && heat["columns"].size() < steps);
  EXPECT_EQ(heat["columns"].back()[3].get<int64_t>(), Time(steps * 1s).count());
}
