#include "core/analysis/ranges/range_table.hpp"

#include <tuple>
#include <utility>

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {

RangeTimes& RangeTimes::operator+=(const RangeTimes& added) {
  // Ranges that are never popped all last to the end, and millions of them add up to centuries.
  const Time all_cpu = cpu + std::min(added.cpu, never - cpu);
  *this = {calls + added.calls,     all_cpu,
           gpu + added.gpu,         gpu_span + added.gpu_span,
           kernels + added.kernels, helper_kernels + added.helper_kernels};
  return *this;
}

// What is added is one piece of work, or begins after all before it has ended.
inline void RangeSums::Coverage::add(const Coverage& added) {
  length += std::min(added.length, Interval{hull.end, added.hull.end}.length());
  hull = {std::min(hull.start, added.hull.start), std::max(hull.end, added.hull.end)};
  kernels += added.kernels;
  helper_kernels += added.helper_kernels;
}

RangeSums::RangeSums(const Timeline& outline, const RangeTree& tree)
    : outline_(outline),
      tree_(tree),
      ranges_(tree.ranges_in(outline)),
      places_(ranges_.size()),
      by_node_(tree.nodes.size()),
      kernels_(tree.nodes.size()),
      rows_(tree.nodes.size()) {}

RangeSums::RangeSums(const RangeSums& whole, const IntervalSet& time)
    : RangeSums(whole.outline_, whole.tree_) {
  whole_ = &whole;
  time_ = &time;
}

void RangeSums::add_run(Index range, Index thread, Coverage run) {
  Index node = tree_.node_at(range);
  do {
    by_node_[node].add(run);
    node = tree_.nodes[node].parent;
  } while (node != no_index && node != RangeTree::outside);
  for (; range != no_index; range = tree_.parent_of[range]) {
    run.helper_kernels = ranges_[range].thread == thread ? 0 : run.kernels;
    if (places_[range] == 0) {
      places_[range] = size_of(of_ranges_);
      of_ranges_.emplace_back();
    }
    of_ranges_[places_[range]].add(run);
  }
}

// Work that one thread launches in one range goes up the tree together, as long as no other work overlaps it.
void RangeSums::add(const Timeline& piece) {
  std::vector<std::pair<Index, KernelTotal*>> latest(
      piece.configs.size(), {no_index, nullptr});  // by configuration: a node's total
  Coverage run;
  Index range = no_index, thread = no_index;
  Time others_end = -never;
  for (const GpuWork& work : piece.work) {
    if (time_ != nullptr && !time_->holds(work.span.start)) continue;
    const Interval part = work.span.within(piece.window);
    const Index own_thread = work.launch == no_index ? no_index : piece.calls[work.launch].thread;
    if (run.hull.start != never &&
        (tree_.range_of(work) != range || own_thread != thread || run.hull.start < others_end)) {
      others_end = std::max(others_end, run.hull.end);
      add_run(range, thread, std::exchange(run, {}));
    }
    range = tree_.range_of(work);
    thread = own_thread;
    run.add({part.length(), part, work.kind == WorkKind::copy ? 0U : 1U});
    if (work.kind == WorkKind::copy) continue;
    auto& [node, total] = latest[work.config];
    if (std::exchange(node, tree_.node_at(range)) != tree_.node_at(range))
      total = &kernels_[node][piece.configs[work.config].name];
    *total += {1, part.length()};
  }
  add_run(range, thread, run);
}

void RangeSums::add_counters(const Timeline& piece, const CounterIntegrator& integrator) {
  std::vector<std::vector<Index>> work(rows_.size());
  for (Index index = 0; index < size_of(piece.work); ++index) {
    Index node = tree_.node_at(tree_.range_of(piece.work[index]));
    do {
      work[node].push_back(index);
      node = tree_.nodes[node].parent;
    } while (node != no_index && node != RangeTree::outside);
  }
  for (size_t node = 0; node < rows_.size(); ++node) rows_[node].counters += integrator.over(work[node], 0);
  if (!counter_period_) counter_period_ = integrator.period();
}

// Nothing if the call does not count. The host runs ahead of the GPU, so a call goes with its own work, or
// with that of the range around it, where all or none of that counts.
std::optional<Time> RangeSums::host_time(Index range) const {
  const Interval part = ranges_[range].span.within(outline_.window);
  if (part.start > part.end && work_of(range).empty()) return std::nullopt;
  if (whole_ == nullptr) return part.length();
  Index working = range;
  while (working != no_index && whole_->work_of(working).empty()) working = tree_.parent_of[working];
  if (working != no_index && work_of(working).empty()) return std::nullopt;
  if (working != no_index && work_of(working).length == whole_->work_of(working).length) return part.length();
  const Time inside = time_->length_within(part);
  return working == range || inside > Time(0) || time_->holds(part.start) ? std::optional(inside)
                                                                          : std::nullopt;
}

RangeTimes RangeSums::of_range(Index range) const {
  const Coverage& work = work_of(range);
  const std::optional<Time> host = host_time(range);
  if (!host) return {};
  const Time span = work.empty()       ? Time(0)
                    : time_ == nullptr ? work.hull.length()
                                       : time_->length_within(work.hull);
  return {1, *host, work.length, std::max(span, work.length), work.kernels, work.helper_kernels};
}

void RangeSums::add_top_kernels(const std::vector<std::string>& names) {
  constexpr size_t most_kernels = 5;  // enough to tell what a range does; the table of kernels has all
  for (Index node = size_of(rows_); node-- > 0;) {
    std::vector<std::pair<Index, KernelTotal>> own(kernels_[node].begin(), kernels_[node].end());
    std::sort(own.begin(), own.end(), [&](const auto& a, const auto& b) {
      return std::tie(b.second.total, names[a.first]) < std::tie(a.second.total, names[b.first]);
    });
    const Index parent = tree_.nodes[node].parent;
    for (const auto& [name, total] : own) {
      if (rows_[node].top_kernels.size() < most_kernels)
        rows_[node].top_kernels.emplace_back(names[name], total);
      if (parent != no_index && parent != RangeTree::outside) kernels_[parent][name] += total;
    }
  }
}

std::vector<RangeRow> RangeSums::table(const std::vector<std::string>& names, bool with_durations) && {
  add_top_kernels(names);
  std::vector<RangeRow>& rows = rows_;
  std::vector<RangeTimes> whole(rows.size());  // of the calls that the window does not cut
  for (Index index = 0; index < size_of(ranges_); ++index) {
    const Slice& range = ranges_[index];
    if (tree_.node_of[index] == no_index) continue;
    const RangeTimes call = of_range(index);
    rows[tree_.node_of[index]].times += call;
    if (call.calls == 0 || !range.ended || range.span.within(outline_.whole_launches) != range.span) continue;
    whole[tree_.node_of[index]] += call;
    if (with_durations)
      rows[tree_.node_of[index]].durations.add(std::max(range.span.end, work_of(index).hull.end) -
                                               range.span.start);
  }
  for (size_t node = 0; node < rows.size(); ++node) {
    RangeTimes& times = rows[node].times;
    rows[node].counters.set_calls(whole[node].gpu == Time(0) ? static_cast<double>(times.calls)
                                                             : static_cast<double>(whole[node].calls) *
                                                                   ratio(times.gpu, whole[node].gpu),
                                  counter_period_);
    times.gpu = by_node_[node].length;
  }
  if (const Coverage& rest = by_node_[RangeTree::outside]; rest.hull.start != never)
    rows[RangeTree::outside].times = {
        .gpu = rest.length, .gpu_span = rest.hull.length(), .kernels = rest.kernels};

  std::vector<std::vector<Index>> children(rows.size());
  std::vector<bool> is_listed(rows.size());  // with the ranges around it, so that its path can be read
  for (Index node = size_of(rows); node-- > 1;) {
    if (rows[node].times.calls > 0 || is_listed[node])
      is_listed[node] = is_listed[tree_.nodes[node].parent] = true;
  }
  for (Index node = size_of(rows); node-- > 1;) children[tree_.nodes[node].parent].push_back(node);
  std::vector<RangeRow> table;
  for (std::vector<Index> due = children[RangeTree::outside]; !due.empty();) {
    const Index node = due.back();
    due.pop_back();
    due.insert(due.end(), children[node].begin(), children[node].end());
    rows[node].path = tree_.path_of(node);
    if (is_listed[node]) table.push_back(std::move(rows[node]));
  }
  if (RangeRow& rest = rows[RangeTree::outside]; rest.times.kernels > 0 || rest.times.gpu > Time(0))
    table.push_back(std::move(rest));
  return table;
}

bool range_matches(const Timeline& timeline, const RangeTree& tree, Index range, const std::string& glob) {
  return tree.node_of[range] != no_index &&
         (glob_matches(glob, timeline.names[tree.ranges_in(timeline)[range].name].c_str()) ||
          tree.nodes[tree.node_of[range]].name == glob);
}

std::vector<RangeCall> range_calls(const Timeline& timeline, const RangeTree& tree, const std::string& glob) {
  RangeSums sums(timeline, tree);
  sums.add(timeline);
  std::map<Index, std::vector<Index>> work;  // of the ranges that match
  for (Index range = 0; range < size_of(tree.ranges_in(timeline)); ++range) {
    if (sums.of_range(range).calls > 0 && range_matches(timeline, tree, range, glob)) work[range];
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
    const Slice& range = tree.ranges_in(timeline)[index];
    calls.push_back(
        {timeline.names[range.name], range.span.start, sums.of_range(index), integrator.over(own, 1)});
  }
  return calls;
}

}  // namespace gpu_profile
