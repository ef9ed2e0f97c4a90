// Follows what each operation waited for, backwards through one step.
#include "core/analysis/replay/run.hpp"

namespace gpu_profile::replay {
namespace {

const char* what_it_is(const Node& node) {
  return node.op == Op::compute                         ? "compute"
         : node.op == Op::copy                          ? "copy"
         : node.op == Op::arrival || node.is_transfer() ? "transfer"
                                                        : "host";
}

}  // namespace

std::vector<PathPart> critical_path(const Scenario& scenario, const Schedule& schedule, NodePlace last,
                                    Time length) {
  std::map<std::tuple<Index, Index, std::string_view>, Time> sums;  // by rank and label
  const auto add = [&](Index rank, Index label, std::string_view what, Time time) {
    time = std::clamp(time, Time(0), length);
    length -= time;
    if (time > Time(0)) sums[{rank, label, what}] += time;
  };
  Time until = never;  // on the rank in hand
  for (NodePlace place = last; place.node != no_index && length > Time(0);) {
    const auto& [graph, nodes] = scenario.ranks[place.rank];
    const Node& node = nodes[place.node];
    const Time start = schedule.starts[place.rank][place.node];
    add(place.rank, node.label, what_it_is(node), std::min(until, start + node.length) - start);
    until = std::min(until, start);
    const NodePlace cause = schedule.causes[place.rank][place.node];
    if (cause.rank != place.rank) {
      until = never;
    } else if (node.is_on_host() && (cause.node == no_index || nodes[cause.node].is_on_host())) {
      for (const Share& share : graph->shares_of(place.node))
        add(place.rank, share.label, "host", share.length);
      if (graph->shares_of(place.node).empty()) add(place.rank, node.label, "host", node.before);
      until = start - node.before;
    } else {
      // The time from a launch is the host's, and that between two kernels is theirs.
      const Node& other = nodes[cause.node];
      const Time from =
          schedule.starts[place.rank][cause.node] + (other.is_on_host() ? Time(0) : other.length);
      add(place.rank, node.label, what_it_is(other.is_on_host() ? other : node), until - from);
      until = std::min(until, from);
    }
    place = cause;
  }

  std::map<std::tuple<Rank, RangePath, std::string_view, std::string>, Time> merged;
  for (const auto& [key, time] : sums) {
    const auto& [rank, label, what] = key;
    const Graph& graph = *scenario.ranks[rank].graph;
    merged[{graph.rank, graph.labels[label].range, what, graph.labels[label].reason}] += time;
  }
  std::vector<PathPart> path;
  for (const auto& [key, time] : merged) {
    const auto& [rank, range, what, reason] = key;
    path.push_back({rank, range, std::string(what), reason, time});
  }
  std::stable_sort(path.begin(), path.end(),
                   [](const PathPart& a, const PathPart& b) { return a.length > b.length; });
  return path;
}

}  // namespace gpu_profile::replay
