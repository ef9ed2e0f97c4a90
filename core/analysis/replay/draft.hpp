// A graph while it is being made, when its operations are still in any order.
#pragma once

#include "core/analysis/replay/events.hpp"
#include "core/analysis/replay/graph.hpp"

namespace gpu_profile::replay {

class Draft {
 public:
  // `attendances` are by collective.
  Draft(const RankInput& rank, const Stretch& stretch, std::span<const Attendance> attendances)
      : rank_(rank), stretch_(stretch), attendances_(attendances) {}

  void reserve(size_t nodes);
  // `when` places it in a step.
  Index add(Node node, Time when);
  // Adds the transfer that follows that arrival, which ended at `end`, and their visits.
  Index add_transfer(Index arrival, Index collective, Time end);
  void add_edge(Index to, Edge edge) { edges_.emplace_back(to, edge); }
  // Only to the node that was added last.
  void add_share(Share share);
  // Puts a node no earlier in the graph than `earlier`.
  void keep_after(Index node, Index earlier) {
    orders_[node] = std::max(orders_[node], orders_[earlier] + 1ns);
  }

  void start_host_at(Time time) { graph_.host_start = time; }

  Node& operator[](Index node) { return nodes_[node]; }
  // `range` is a node of the range tree.
  Index label_of(Index range, std::string_view reason = {}, uint64_t line = 0, Index collective = no_index);
  [[nodiscard]] Time start() const { return stretch_[0].span.start; }
  [[nodiscard]] const RankInput& rank() const { return rank_; }

  Graph finish() &&;

 private:
  const RankInput& rank_;
  const Stretch& stretch_;
  std::span<const Attendance> attendances_;
  std::vector<Node> nodes_;
  std::vector<Time> orders_;
  std::vector<std::pair<Index, Edge>> edges_;
  Graph graph_;  // its shares and visits are by the draft's nodes
  std::map<std::tuple<Index, std::string_view, uint64_t, Index, uint64_t>, Index> labels_;
  std::vector<Index> range_of_label_;
  std::pair<Index, Index> latest_plain_label_{no_index,
                                              0};  // with its range; most are asked for many times in a row
};

// The nodes of some work, and the call that launched it.
struct PlacedWork {
  Index first = 0, last = 0;  // differ for a collective
  Index call = no_index;      // in Events::calls
  Index launch = no_index;    // the node of that call
};

// The work in the order of its ends.
class FinishedWork {
 public:
  explicit FinishedWork(const std::vector<Work>& work);

  // What had ended by then; the latest is last.
  [[nodiscard]] std::span<const Index> by(Time time) const;

 private:
  const std::vector<Work>& work_;
  std::vector<Index> order_;
  mutable size_t last_found_ = 0;
};

// Adds the host's operations, and says which of them launched each work.
void add_host(const Events& events, const FinishedWork& finished, std::vector<PlacedWork>& placed,
              Draft& draft);

// Adds what each work depends on.
void add_dependencies(const Events& events, const FinishedWork& finished,
                      const std::vector<PlacedWork>& placed, Draft& draft);

Graph make_graph(const RankInput& rank, const Stretch& stretch, const Events& events,
                 std::span<const Attendance> attendances);

}  // namespace gpu_profile::replay
