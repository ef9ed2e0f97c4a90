#include "core/analysis/range_table.hpp"

#include <unordered_map>

#include "core/analysis/statistics.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

// The union of intervals that come in the order of their starts.
struct Coverage {
  Time length{0};
  Interval hull{never, -never};

  void add(Interval part) {
    length += Interval{std::max(part.start, hull.end), part.end}.length();
    hull = {std::min(hull.start, part.start), std::max(hull.end, part.end)};
  }
};

// By range, and then one for the work that no range covers.
std::vector<RangeTimes> times_of_ranges(const Timeline& timeline, const RangeTree& tree) {
  const Index uncovered = size_of(timeline.ranges);
  std::vector<RangeTimes> times(uncovered + 1);
  std::vector<Coverage> coverage(uncovered + 1);
  for (const GpuWork& work : timeline.work) {
    const Index thread = work.launch == no_index ? no_index : timeline.calls[work.launch].thread;
    Index range = tree.range_of(work) == no_index ? uncovered : tree.range_of(work);
    for (; range != no_index; range = range == uncovered ? no_index : tree.parent_of[range]) {
      coverage[range].add(work.span.within(timeline.window));
      if (work.kind == WorkKind::copy) continue;
      ++times[range].kernels;
      if (range != uncovered && timeline.ranges[range].thread != thread) ++times[range].helper_kernels;
    }
  }
  for (Index range = 0; range <= uncovered; ++range) {
    times[range].gpu = coverage[range].length;
    if (coverage[range].hull.start != never) times[range].gpu_span = coverage[range].hull.length();
    if (range == uncovered) break;
    const Interval part = timeline.ranges[range].span.within(timeline.window);
    times[range].cpu = part.length();
    times[range].calls = part.start <= part.end || coverage[range].hull.start != never ? 1 : 0;
  }
  return times;
}

// Calls of one range may overlap on the GPU, so their union is taken again for the row.
void add_work_to_rows(const Timeline& timeline, const RangeTree& tree, std::vector<RangeRow>& rows) {
  constexpr size_t most_kernels = 5;
  std::vector<Coverage> coverage(rows.size());
  std::vector<std::unordered_map<Index, KernelTotal>> kernels(rows.size());
  for (const GpuWork& work : timeline.work) {
    Index node = tree.node_at(tree.range_of(work));
    const Interval part = work.span.within(timeline.window);
    if (work.kind != WorkKind::copy) kernels[node][timeline.shapes[work.shape].name] += {1, part.length()};
    do {
      coverage[node].add(part);
      node = tree.nodes[node].parent;
    } while (node != no_index && node != RangeTree::outside);
  }
  for (Index node = size_of(rows); node-- > 0;) {
    rows[node].times.gpu = coverage[node].length;
    std::vector<std::pair<Index, KernelTotal>> own(kernels[node].begin(), kernels[node].end());
    std::sort(own.begin(), own.end(), [](const auto& a, const auto& b) {
      return std::pair(b.second.total, a.first) < std::pair(a.second.total, b.first);
    });
    const Index parent = tree.nodes[node].parent;
    for (const auto& [name, total] : own) {
      if (rows[node].top_kernels.size() < most_kernels)
        rows[node].top_kernels.emplace_back(timeline.names[name], total);
      if (parent != no_index && parent != RangeTree::outside) kernels[parent][name] += total;
    }
  }
}

// By node: how many whole calls its work amounts to, going by the calls that the window does not cut.
std::vector<double> whole_calls(const Timeline& timeline, const RangeTree& tree,
                                const std::vector<RangeTimes>& times) {
  std::vector<RangeTimes> all(tree.nodes.size()), whole(all.size());
  for (size_t range = 0; range < timeline.ranges.size(); ++range) {
    if (tree.node_of[range] == no_index) continue;
    all[tree.node_of[range]] += times[range];
    const Interval span = timeline.ranges[range].span;
    if (timeline.ranges[range].ended && span.within(timeline.whole_launches) == span)
      whole[tree.node_of[range]] += times[range];
  }
  std::vector<double> calls;
  for (size_t node = 0; node < all.size(); ++node) {
    calls.push_back(whole[node].gpu == Time(0)
                        ? static_cast<double>(all[node].calls)
                        : static_cast<double>(whole[node].calls) * ratio(all[node].gpu, whole[node].gpu));
  }
  return calls;
}

void add_counters_to_rows(const Timeline& timeline, const RangeTree& tree, const std::vector<double>& calls,
                          std::vector<RangeRow>& rows) {
  std::vector<std::vector<Index>> work(rows.size());
  for (Index index = 0; index < size_of(timeline.work); ++index) {
    Index node = tree.node_at(tree.range_of(timeline.work[index]));
    do {
      work[node].push_back(index);
      node = tree.nodes[node].parent;
    } while (node != no_index && node != RangeTree::outside);
  }
  const CounterIntegrator integrator(timeline);
  for (size_t node = 0; node < rows.size(); ++node)
    rows[node].counters = integrator.over(work[node], calls[node]);
}

}  // namespace

std::vector<std::pair<std::string, KernelTotal>> costliest_first(const KernelTotals& kernels) {
  std::vector<std::pair<std::string, KernelTotal>> sorted(kernels.begin(), kernels.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second.total > b.second.total; });
  return sorted;
}

RangeTimes& RangeTimes::operator+=(const RangeTimes& added) {
  *this = {calls + added.calls,       cpu + added.cpu,         gpu + added.gpu,
           gpu_span + added.gpu_span, kernels + added.kernels, helper_kernels + added.helper_kernels};
  return *this;
}

std::vector<RangeRow> range_table(const Timeline& timeline, const RangeTree& tree) {
  const std::vector<RangeTimes> times = times_of_ranges(timeline, tree);
  std::vector<RangeRow> rows(tree.nodes.size());
  rows[RangeTree::outside].times = times.back();
  for (size_t range = 0; range < timeline.ranges.size(); ++range) {
    if (tree.node_of[range] != no_index) rows[tree.node_of[range]].times += times[range];
  }
  add_work_to_rows(timeline, tree, rows);
  if (!timeline.counters.empty())
    add_counters_to_rows(timeline, tree, whole_calls(timeline, tree, times), rows);

  std::vector<std::vector<Index>> children(rows.size());
  for (Index node = size_of(rows); node-- > 1;) children[tree.nodes[node].parent].push_back(node);
  std::vector<RangeRow> table;
  for (std::vector<Index> due = children[RangeTree::outside]; !due.empty();) {
    const Index node = due.back();
    due.pop_back();
    due.insert(due.end(), children[node].begin(), children[node].end());
    rows[node].path = tree.path_of(node);
    if (rows[node].times.calls > 0) table.push_back(std::move(rows[node]));
  }
  if (RangeRow& rest = rows[RangeTree::outside]; rest.times.kernels > 0 || rest.times.gpu > Time(0))
    table.push_back(std::move(rest));
  return table;
}

bool range_matches(const Timeline& timeline, const RangeTree& tree, Index range, const std::string& glob) {
  return tree.node_of[range] != no_index &&
         (glob_matches(glob, timeline.names[timeline.ranges[range].name].c_str()) ||
          tree.nodes[tree.node_of[range]].name == glob);
}

std::vector<RangeCall> range_calls(const Timeline& timeline, const RangeTree& tree, const std::string& glob) {
  const std::vector<RangeTimes> times = times_of_ranges(timeline, tree);
  std::map<Index, std::vector<Index>> work;  // of the ranges that match
  for (Index range = 0; range < size_of(timeline.ranges); ++range) {
    if (times[range].calls > 0 && range_matches(timeline, tree, range, glob)) work[range];
  }
  for (Index index = 0; !timeline.counters.empty() && index < size_of(timeline.work); ++index) {
    for (Index range = tree.range_of(timeline.work[index]); range != no_index;
         range = tree.parent_of[range]) {
      if (const auto found = work.find(range); found != work.end()) found->second.push_back(index);
    }
  }
  const CounterIntegrator integrator(timeline);
  std::vector<RangeCall> calls;
  for (const auto& [index, own] : work) {
    const Range& range = timeline.ranges[index];
    calls.push_back({timeline.names[range.name], range.span.start, times[index], integrator.over(own, 1)});
  }
  return calls;
}

}  // namespace gpu_profile
