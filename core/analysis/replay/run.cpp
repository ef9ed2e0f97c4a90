#include "core/analysis/replay/run.hpp"

#include <unordered_map>

namespace gpu_profile::replay {

// Each rank goes on until it has to wait for another's arrival.
class Runner::Run {
 public:
  Run(const Runner& runner, const Scenario& scenario)
      : runner_(runner),
        scenario_(scenario),
        progress_(scenario.ranks.size()),
        meetings_(runner.meetings_.size()) {
    for (const Scenario::OfRank& rank : scenario.ranks) {
      schedule_.starts.emplace_back(rank.nodes.size());
      schedule_.causes.emplace_back(rank.nodes.size());
    }
  }

  Schedule finish() && {
    for (Index rank = size_of(progress_); rank-- > 0;) ready_.push_back(rank);
    for (Index first = 0; first < size_of(progress_);) {
      if (!ready_.empty()) {
        const Index rank = ready_.back();
        ready_.pop_back();
        go_on(rank);
      } else if (progress_[first].node == size_of(scenario_.ranks[first].nodes)) {
        ++first;
      } else {
        // Collectives that were matched wrongly can make ranks wait for each other for ever.
        close(meetings_[progress_[first].awaited]);
      }
    }
    return std::move(schedule_);
  }

 private:
  struct Progress {
    Index node = 0, visit = 0;
    Index host = no_index;  // its latest operation
    Index awaited = 0;      // the meeting
    Index next_waiting = no_index;
  };

  struct State {
    Index arrived = 0;
    bool is_closed = false;
    Time latest = -never;  // as Meeting::recorded
    NodePlace last;
    Index first_waiting = no_index;
  };

  struct Start {
    Time time = -never;
    NodePlace cause;

    void after(Time other, NodePlace place) {
      if (other > time) *this = {other, place};
    }
  };

  void close(State& meeting) {
    meeting.is_closed = true;
    for (Index rank = std::exchange(meeting.first_waiting, no_index); rank != no_index;
         rank = progress_[rank].next_waiting)
      ready_.push_back(rank);
  }

  [[nodiscard]] Start start_on_rank(Index rank, Index index) const {
    const auto& [graph, nodes] = scenario_.ranks[rank];
    const std::vector<Time>& starts = schedule_.starts[rank];
    const Node& node = nodes[index];
    const Index host = progress_[rank].host;
    Start start;
    if (node.is_on_host())
      start = {(host == no_index ? graph->host_start : starts[host] + nodes[host].length) + node.before,
               {rank, host}};
    if (node.is_fixed || node.awaits_loader) start.after(node.at, start.cause);
    if ((node.is_fixed && !node.is_on_host()) || !node.waits) return start;
    for (const Edge& edge : graph->edges_of(index)) {
      const Node& other = nodes[edge.from];
      const Time from = starts[edge.from] + (other.is_on_host() ? Time(0) : other.length);
      const Time delay = edge.lag + (node.is_on_host() ? Time(0) : node.before);
      start.after(from + (node.is_dropped ? Time(0) : delay), {rank, edge.from});
    }
    return start;
  }

  void go_on(Index rank) {
    const auto& [graph, nodes] = scenario_.ranks[rank];
    for (Progress& own = progress_[rank]; own.node < size_of(nodes); ++own.node) {
      const Node& node = nodes[own.node];
      Start start = start_on_rank(rank, own.node);
      const Time arrival = start.time;
      Index visit = own.visit;
      for (; visit < size_of(graph->visits) && graph->visits[visit].node == own.node; ++visit) {
        const Index number = runner_.meeting_of_visit_[rank][visit];
        const Meeting& meeting = runner_.meetings_[number];
        const Time last_arrival = graph->visits[visit].last_arrival;
        State& state = meetings_[number];
        if (!node.is_transfer()) {
          if (start.time - last_arrival > state.latest)
            std::tie(state.latest, state.last) =
                std::pair(start.time - last_arrival, NodePlace{rank, own.node});
          if (++state.arrived == meeting.arrivals) close(state);
        } else if (!state.is_closed && meeting.arrivals > 0) {
          own.awaited = number;
          own.next_waiting = std::exchange(state.first_waiting, rank);
          return;
        } else if (state.arrived > 0) {
          start.after(
              last_arrival + state.latest - (scenario_.awaits_missing_ranks ? meeting.recorded : Time(0)),
              state.last);
        } else {
          start.after(arrival + last_arrival - nodes[graph->edges_of(own.node)[0].from].at, start.cause);
        }
      }
      own.visit = visit;
      schedule_.starts[rank][own.node] = start.time;
      schedule_.causes[rank][own.node] = start.cause;
      if (node.is_on_host()) own.host = own.node;
    }
  }

  const Runner& runner_;
  const Scenario& scenario_;
  std::vector<Progress> progress_;
  std::vector<State> meetings_;
  std::vector<Index> ready_;
  Schedule schedule_;
};

Runner::Runner(const std::vector<Graph>& graphs, const Stretch& stretch)
    : graphs_(graphs), edges_{stretch[0].span.start} {
  for (const ReplayedStep& step : stretch) edges_.push_back(step.span.end);
  std::unordered_map<uint64_t, Index> numbers;
  for (const Graph& graph : graphs) {
    std::vector<Index>& own = meeting_of_visit_.emplace_back();
    for (const Visit& visit : graph.visits) {
      own.push_back(numbers.try_emplace(visit.key, size_of(numbers)).first->second);
      meetings_.resize(numbers.size());
      const Node& node = graph.nodes[visit.node];
      if (node.is_transfer()) continue;
      Meeting& meeting = meetings_[own.back()];
      meeting = {meeting.arrivals + 1, std::max(meeting.recorded, node.at - visit.last_arrival)};
    }
    find_points(graph);
  }
}

// A copy or an arrival may run ahead of the steps, on a stream of its own, so it says nothing about their
// ends.
void Runner::find_points(const Graph& graph) {
  std::vector<std::pair<Point, Point>>& around =
      around_.emplace_back(edges_.size(), std::pair(Point{-never}, Point{never}));
  const auto add = [&](Point point) {
    const auto next =
        static_cast<size_t>(std::lower_bound(edges_.begin(), edges_.end(), point.time) - edges_.begin());
    if (next < edges_.size() && point.time >= around[next].first.time) around[next].first = point;
    if (next > 0 && point.time < around[next - 1].second.time) around[next - 1].second = point;
  };
  for (Index index = 0; index < size_of(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (node.op == Op::compute) add({node.at, index, false});
    if (node.op == Op::compute || node.is_transfer()) add({node.at + node.length, index, true});
  }
  for (size_t edge = 1; edge < around.size(); ++edge) {
    if (around[edge].first.node == no_index) around[edge].first = around[edge - 1].first;
    const size_t back = around.size() - 1 - edge;
    if (around[back].second.node == no_index) around[back].second = around[back + 1].second;
  }
}

Schedule Runner::run(const Scenario& scenario) const {
  return Run(*this, scenario).finish();
}

// An edge moves as the points around it do, each by its nearness.
std::vector<Time> Runner::growth_of_steps(const Scenario& scenario, const Schedule& schedule) const {
  std::vector<Time> growth(edges_.size() - 1);
  size_t ranks = 0;
  for (size_t rank = 0; rank < around_.size(); ++rank) {
    if (around_[rank].back().first.node == no_index) continue;
    ++ranks;
    const auto shift_of = [&](const Point& point) {
      if (point.node == no_index) return Time(0);
      const Time length = point.is_end ? scenario.ranks[rank].nodes[point.node].length : Time(0);
      return schedule.starts[rank][point.node] + length - point.time;
    };
    Time previous{0};
    for (size_t edge = 0; edge < edges_.size(); ++edge) {
      const auto& [before, after] = around_[rank][edge];
      Time shift = shift_of(before);
      if (before.node != no_index && after.node != no_index)
        shift += scaled(shift_of(after) - shift, ratio(edges_[edge] - before.time, after.time - before.time));
      if (edge > 0) growth[edge - 1] += shift - previous;
      previous = shift;
    }
  }
  for (Time& time : growth) time = divided(time, ranks);
  return growth;
}

std::optional<NodePlace> Runner::last_in_step(size_t step) const {
  std::optional<NodePlace> last;
  Time latest = -never;
  for (Index rank = 0; rank < size_of(graphs_); ++rank) {
    const Point& point = around_[rank][step + 1].first;
    if (point.time > latest) std::tie(latest, last) = std::pair(point.time, NodePlace{rank, point.node});
  }
  return last;
}

}  // namespace gpu_profile::replay
