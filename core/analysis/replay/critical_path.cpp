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

CriticalPath critical_path(const Scenario& scenario, const Schedule& schedule, NodePlace last, Time length) {
  std::map<std::tuple<Index, Index, std::string_view>, Time> sums;  // by rank and label
  CriticalPath path;
  // Returns when that time begins.
  const auto add = [&](Index rank, Index label, std::string_view what, Time time, Time end) {
    time = std::clamp(time, Time(0), length);
    if (time == Time(0)) return end;
    length -= time;
    sums[{rank, label, what}] += time;
    const Rank number = scenario.ranks[rank].graph->rank;
    if (path.stretches.empty() || path.stretches.back().rank != number || path.stretches.back().what != what)
      path.stretches.push_back({number, std::string(what), {end, end}});
    return path.stretches.back().span.start = end - time;
  };
  Time until = never;  // on the rank in hand
  for (NodePlace place = last; place.node != no_index && length > Time(0);) {
    const auto& [graph, nodes] = scenario.ranks[place.rank];
    const Node& node = nodes[place.node];
    const Time start = schedule.starts[place.rank][place.node];
    const Time end = std::min(until, start + node.length);
    add(place.rank, node.label, what_it_is(node), end - start, end);
    until = std::min(until, start);
    const NodePlace cause = schedule.causes[place.rank][place.node];
    if (cause.rank != place.rank) {
      until = never;
    } else if (node.is_on_host() && (cause.node == no_index || nodes[cause.node].is_on_host())) {
      for (Time shares_end = start; const Share& share : graph->shares_of(place.node))
        shares_end = add(place.rank, share.label, "host", share.length, shares_end);
      if (graph->shares_of(place.node).empty()) add(place.rank, node.label, "host", node.before, start);
      until = start - node.before;
    } else {
      // The time from a launch is the host's, and that between two kernels is theirs.
      const Node& other = nodes[cause.node];
      const Time from =
          schedule.starts[place.rank][cause.node] + (other.is_on_host() ? Time(0) : other.length);
      add(place.rank, node.label, what_it_is(other.is_on_host() ? other : node), until - from, until);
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
  for (const auto& [key, time] : merged) {
    const auto& [rank, range, what, reason] = key;
    path.parts.push_back({rank, range, std::string(what), reason, time});
  }
  std::reverse(path.stretches.begin(), path.stretches.end());
  std::stable_sort(path.parts.begin(), path.parts.end(),
                   [](const PathPart& a, const PathPart& b) { return a.length > b.length; });
  return path;
}

}  // namespace gpu_profile::replay
