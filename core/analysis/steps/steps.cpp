#include "core/analysis/steps/steps.hpp"

#include "core/analysis/ranges/range_names.hpp"
#include "core/analysis/ranges/range_table.hpp"
#include "core/analysis/steps/kernel_period.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// A step holds most of the GPU's work. A range with less is a part of one, or something beside the steps.
constexpr double least_share_of_step = 0.5;
// A range repeats with the kernels if the two counts differ by no more than the steps that the window's edges
// cut, and one in ten more, for steps whose kernels were irregular.
constexpr size_t steps_cut_by_window = 2;
constexpr size_t periods_per_irregular_step = 10;
// Shares that differ by less are equal but for rounding, and the outer range wins.
constexpr double share_rounding = 1e-6;
// A range holds its whole step if no more than this much work, such as logging, is launched between its
// calls.
constexpr Percent most_work_between_steps{25};

// A step is slow if it is longer than the median by both of these, so that neither a very even job nor a
// noisy one has many outliers.
constexpr int slow_step_divisor = 4;  // a quarter of the median
constexpr int slow_step_deviations = 5;
// More slow steps at the start than these are a fault to look into, and no warm-up.
constexpr size_t longest_warm_up = 5;
// The report lists this many, and counts the rest.
constexpr size_t most_outliers = 10;

// The root holds a cell for each rank, at 64 bytes each, so a large job has fewer cells.
constexpr size_t most_cells_of_job = 1'000'000;
// Enough to tell a lasting lag from noise in any job, and no more than a page can draw.
constexpr size_t fewest_cells_of_rank = 64, most_cells_of_rank = 4096;
// Ranks start and end at different times, so the first and the last cell are left out once this many are
// there, which leaves two and three to compare.
constexpr size_t cells_to_spare_first = 3, cells_to_spare_last = 4;

struct NodeUse {
  size_t calls = 0;
  double share = 0;  // of all the work, by count
};

std::vector<NodeUse> uses_of_nodes(const Timeline& timeline, const RangeTree& tree) {
  std::vector<NodeUse> uses(tree.nodes.size());
  for (size_t range = 0; range < timeline.ranges.size(); ++range) {
    if (tree.node_of[range] != no_index && timeline.ranges[range].span.end >= timeline.window.start)
      ++uses[tree.node_of[range]].calls;
  }
  // What another thread launches during a step is of that step, though of none of its ranges.
  const auto leader = std::find_if(tree.innermost.begin(), tree.innermost.end(),
                                   [](const auto& ranges) { return !ranges.empty(); });
  std::vector<size_t> counts(uses.size());
  for (const GpuWork& work : timeline.work) {
    const Index range = tree.range_of(work) == no_index && leader != tree.innermost.end()
                            ? leader->at(timeline.launch_time(work))
                            : tree.range_of(work);
    counts[tree.node_at(range)] += timeline.configs[work.config].stands_for;
  }
  for (Index node = size_of(uses); node-- > 1;) counts[tree.nodes[node].parent] += counts[node];
  for (size_t node = 0; node < uses.size() && counts[RangeTree::outside] > 0; ++node)
    uses[node].share = static_cast<double>(counts[node]) / static_cast<double>(counts[RangeTree::outside]);
  return uses;
}

// Parents come before their children, so the first that fits is the outermost.
std::optional<Index> node_named_like_step(const RangeTree& tree, const std::vector<NodeUse>& uses) {
  std::optional<Index> single;
  for (Index node = 1; node < size_of(uses); ++node) {
    if (uses[node].share < least_share_of_step || !sounds_like_step(tree.nodes[node].name)) continue;
    if (uses[node].calls > 1) return node;
    single = node;
  }
  return single;
}

// The range with the most work among those that repeat as often as the kernels do.
std::optional<Index> node_repeating(const RangeTree& tree, const std::vector<NodeUse>& uses, size_t periods) {
  std::optional<Index> best;
  for (Index node = 1; node < size_of(uses); ++node) {
    const auto [calls, share] = uses[node];
    const bool fits = periods == 0 ? share >= least_share_of_step
                                   : std::max(calls, periods) - std::min(calls, periods) <=
                                         steps_cut_by_window + periods / periods_per_irregular_step;
    if (calls >= 2 && share > 0 && fits && !has_any(lower_case(tree.nodes[node].name), {"epoch"}) &&
        (!best || share > uses[*best].share + share_rounding)) {
      best = node;
    }
  }
  const Index parent = best ? tree.nodes[*best].parent : RangeTree::outside;
  const bool is_part = best && has_any(lower_case(tree.nodes[*best].name), {"micro"});
  return is_part && uses[parent].calls >= 2 ? parent : best;
}

// The ranges that `picks` picks, less those that begin inside an earlier one.
std::vector<const Slice*> successive_ranges(const Timeline& timeline, const auto& picks) {
  std::vector<const Slice*> ranges;
  for (Index index = 0; index < size_of(timeline.ranges); ++index) {
    const Slice& range = timeline.ranges[index];
    if ((ranges.empty() || range.span.start >= ranges.back()->span.end) && picks(index))
      ranges.push_back(&range);
  }
  return ranges;
}

// For each of the instants: the last end of the work that was launched before it.
std::vector<Time> work_ends(const Timeline& timeline, const std::vector<Time>& instants) {
  std::vector<Time> ends(instants.size() + 1, -never);
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    next = partition_point_near(instants, next,
                                [launched = timeline.launch_time(work)](Time at) { return at <= launched; });
    ends[next] = std::max(ends[next], work.span.end);
  }
  for (size_t at = 1; at < ends.size(); ++at) ends[at] = std::max(ends[at], ends[at - 1]);
  return ends;
}

// A range that holds only a part of its step, as "forward" does, stands for all up to its next call.
void add_edges_of_ranges(const Timeline& timeline, const std::vector<const Slice*>& ranges, Steps& steps) {
  size_t inside = 0;
  size_t between = 0;
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    const Time launched = timeline.launch_time(work);
    next =
        partition_point_near(ranges, next, [&](const Slice* range) { return range->span.start <= launched; });
    if (next == 0) continue;
    const size_t count = timeline.configs[work.config].stands_for;
    inside += launched <= ranges[next - 1]->span.end ? count : 0;
    between += launched > ranges[next - 1]->span.end && next < ranges.size() ? count : 0;
  }
  const bool holds_step = !exceeds(between, most_work_between_steps, inside);
  std::vector<Time> launched_by{ranges[0]->span.start};
  std::vector<Time> periods;
  for (size_t step = 0; step < ranges.size(); ++step) {
    const Interval span = ranges[step]->span;
    if (step + 1 < ranges.size()) periods.push_back(ranges[step + 1]->span.start - span.start);
    const Time period = step + 1 < ranges.size() ? periods.back() : median(periods);
    steps.pauses.push_back({launched_by.back(), span.start});
    launched_by.push_back(holds_step ? span.end : std::max(span.end, span.start + period));
  }
  const std::vector<Time> ends = work_ends(timeline, launched_by);
  steps.pauses.push_back({launched_by.back(), launched_by.back()});
  // An outline knows when work ended only by the edges of ranges.
  const bool lacks_last = !holds_step && timeline.outlined && timeline.outlined->holds(launched_by.back());
  for (size_t at = 0; at + (lacks_last ? 1 : 0) <= ranges.size() && (at == 0 || ranges[at - 1]->ended);
       ++at) {
    if (at > 0 && ranges[at - 1]->span.end > timeline.untimed_from) break;
    const Time edge = std::max(ends[at], at == 0 ? ranges[0]->span.start : ranges[at - 1]->span.end);
    if (edge >= timeline.window.start && edge <= timeline.window.end) steps.edges.push_back(edge);
  }
}

std::optional<Steps> steps_of_ranges(const Timeline& timeline, const RangeTree& tree, const auto& picks) {
  const std::vector<const Slice*> ranges = successive_ranges(timeline, picks);
  if (ranges.empty()) return std::nullopt;
  Steps steps{tree.nodes[tree.node_of[static_cast<size_t>(ranges[0] - timeline.ranges.data())]].name, {}};
  add_edges_of_ranges(timeline, ranges, steps);
  return steps.edges.size() >= 2 ? std::optional(steps) : std::nullopt;
}

}  // namespace

std::optional<Steps> find_steps(const Timeline& timeline, const RangeTree& tree,
                                const std::optional<std::string>& glob, const PieceReader& pieces) {
  const auto is_asked_for = [&](Index range) { return range_matches(timeline, tree, range, *glob); };
  if (auto steps = glob ? steps_of_ranges(timeline, tree, is_asked_for) : std::nullopt) {
    steps->as_asked = true;
    return steps;
  }
  const std::vector<NodeUse> uses = uses_of_nodes(timeline, tree);
  std::optional<Index> node = node_named_like_step(tree, uses);
  std::vector<Time> kernel_edges;
  if (!node) {
    kernel_edges =
        repeating_kernel_edges(pieces ? pieces : [&](const PieceVisitor& visit) { visit(timeline); });
    node = node_repeating(tree, uses, kernel_edges.empty() ? 0 : kernel_edges.size() - 1);
  }
  // By name, since the range around the first few may have begun before the recording.
  const auto is_step = [&](Index range) {
    return tree.node_of[range] != no_index && tree.nodes[tree.node_of[range]].name == tree.nodes[*node].name;
  };
  if (auto steps = node ? steps_of_ranges(timeline, tree, is_step) : std::nullopt) return steps;
  return kernel_edges.empty() ? std::nullopt : std::optional(Steps{"", kernel_edges});
}

StepStatistics step_statistics(const Steps& steps) {
  std::vector<Time> lengths;
  for (size_t step = 0; step < steps.count(); ++step) lengths.push_back(steps.length(step));
  const Time usual = median(lengths);
  const Time slow =
      usual + std::max(usual / slow_step_divisor, slow_step_deviations * robust_deviation(lengths));

  StepStatistics result;
  result.range = steps.range;
  result.count = steps.count();
  for (; result.warm_up < std::min(lengths.size() / 2, longest_warm_up) && lengths[result.warm_up] > slow;
       ++result.warm_up)
    result.warm_up_time += lengths[result.warm_up];
  for (size_t step = result.warm_up; step < lengths.size(); ++step) {
    if (lengths[step] > slow) result.outliers.emplace_back(step, lengths[step]);
  }
  std::stable_sort(result.outliers.begin(), result.outliers.end(),
                   [](auto a, auto b) { return a.second > b.second; });
  result.outlier_count = result.outliers.size();
  result.outliers.resize(std::min(result.outlier_count, most_outliers));

  lengths.erase(lengths.begin(), lengths.begin() + static_cast<ptrdiff_t>(result.warm_up));
  result.mean = divided(steps.edges.back() - steps.edges[result.warm_up], lengths.size());
  result.min = quantile(lengths, 0);
  result.p10 = quantile(lengths, 0.1);
  result.median = median(lengths);
  result.p90 = quantile(lengths, 0.9);
  result.max = quantile(lengths, 1);
  result.p99 = percentile_99(lengths);
  result.lengths = std::move(lengths);
  return result;
}

StepGrid make_step_grid(const std::optional<Steps>& steps, Interval shared, size_t ranks,
                        Time all_timed_until) {
  if (!steps) return shared.length() > Time(0) ? StepGrid{{shared.start, shared.end}, 0, 0, 1} : StepGrid();
  const size_t most_cells = std::clamp<size_t>(most_cells_of_job / std::max<size_t>(ranks, 1),
                                               fewest_cells_of_rank, most_cells_of_rank);
  StepGrid grid;
  grid.steps_in_cell = (steps->count() + most_cells - 1) / most_cells;
  for (size_t edge = 0; edge < steps->edges.size(); edge += grid.steps_in_cell)
    grid.edges.push_back(steps->edges[edge]);
  const size_t warm_up = (step_statistics(*steps).warm_up + grid.steps_in_cell - 1) / grid.steps_in_cell;
  grid.first_steady = std::max<size_t>(warm_up, grid.cells() >= cells_to_spare_first ? 1 : 0);
  grid.end_steady = grid.cells() - (grid.cells() - grid.first_steady >= cells_to_spare_last ? 1 : 0);
  // What a rank lacks would read as idle. One that lacks most of the steps is compared with no other.
  const auto timed_edges = static_cast<size_t>(
      std::upper_bound(grid.edges.begin(), grid.edges.end(), all_timed_until) - grid.edges.begin());
  if (timed_edges <= grid.end_steady && 2 * timed_edges > grid.first_steady + grid.end_steady + 1)
    grid.end_steady = timed_edges - 1;
  return grid;
}

}  // namespace gpu_profile
