#include "core/analysis/steps/from_ranges.hpp"

#include "core/analysis/ranges/range_names.hpp"
#include "core/analysis/ranges/range_table.hpp"
#include "core/analysis/steps/range_calls.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// A step holds most of the GPU's work. A range with less is a part of one, or something beside the steps.
constexpr double least_share_of_step = 0.5;
// Evaluation may launch far more than training does. So a range with this share is a step too, if its name
// says so and it holds most of the work from one call to the next.
constexpr double least_share_beside_other_work = 0.02;
constexpr size_t least_calls_beside_other_work = 3;
// A range repeats with the kernels if the two counts differ by no more than the steps that the window's edges
// cut, and one in ten more, for steps whose kernels were irregular.
constexpr size_t steps_cut_by_window = 2;
constexpr size_t periods_per_irregular_step = 10;
// Shares that differ by less are equal but for rounding, and the outer range wins.
constexpr double share_rounding = 1e-6;

std::vector<Slice> ranges_where(const std::vector<Slice>& all, const auto& picks) {
  std::vector<Slice> ranges;
  for (Index index = 0; index < size_of(all); ++index) {
    if (picks(index)) ranges.push_back(all[index]);
  }
  return ranges;
}

}  // namespace

std::optional<Steps> steps_of_glob(const Timeline& timeline, const RangeTree& tree, const std::string& glob) {
  std::string name;
  const auto matches = [&](Index range) {
    if (!range_matches(timeline, tree, range, glob)) return false;
    if (name.empty()) name = tree.nodes[tree.node_of[range]].name;
    return true;
  };
  const StepCalls calls(timeline, ranges_where(tree.ranges_in(timeline), matches));
  return calls.steps(StepEvidence::glob, name);
}

StepRanges::StepRanges(const Timeline& timeline, const RangeTree& tree)
    : timeline_(timeline), tree_(tree), uses_(tree.nodes.size()) {
  if (tree.nodes.size() == 1) return;
  const std::vector<Slice>& all = tree.ranges_in(timeline);
  for (size_t range = 0; range < all.size(); ++range) {
    if (tree.node_of[range] != no_index && all[range].span.end >= timeline.window.start)
      ++uses_[tree.node_of[range]].calls;
  }
  // What another thread launches during a step is of that step, though of none of its ranges.
  const auto leader = std::find_if(tree.innermost.begin(), tree.innermost.end(),
                                   [](const auto& ranges) { return !ranges.empty(); });
  std::vector<size_t> counts(uses_.size());
  for (const GpuWork& work : timeline.work) {
    const Index range = tree.range_of(work) == no_index && leader != tree.innermost.end()
                            ? leader->at(timeline.launch_time(work))
                            : tree.range_of(work);
    counts[tree.node_at(range)] += timeline.configs[work.config].stands_for;
  }
  for (Index node = size_of(uses_); node-- > 1;) counts[tree.nodes[node].parent] += counts[node];
  for (size_t node = 0; node < uses_.size() && counts[RangeTree::outside] > 0; ++node)
    uses_[node].share = static_cast<double>(counts[node]) / static_cast<double>(counts[RangeTree::outside]);
}

// By name, since the range around the first few may have begun before the recording.
std::vector<Slice> StepRanges::calls_of(Index node) const {
  return ranges_where(tree_.ranges_in(timeline_), [&](Index range) {
    return tree_.node_of[range] != no_index &&
           tree_.nodes[tree_.node_of[range]].name == tree_.nodes[node].name;
  });
}

// Parents come before their children, so the first that fits is the outermost.
std::optional<Steps> StepRanges::named_like_step() const {
  std::optional<Index> single, beside_other_work;
  for (Index node = 1; node < size_of(uses_); ++node) {
    const auto [calls, share] = uses_[node];
    if (share < least_share_beside_other_work || !sounds_like_step(tree_.nodes[node].name)) continue;
    // It marks only the steps that torch.profiler runs for.
    if (tree_.category == Category::framework_range && tree_.nodes[node].name.starts_with("ProfilerStep"))
      continue;
    if (share >= least_share_of_step && calls > 1)
      return StepCalls(timeline_, calls_of(node)).steps(StepEvidence::range, tree_.nodes[node].name);
    if (share >= least_share_of_step) {
      single = node;
    } else if (calls >= least_calls_beside_other_work &&
               (!beside_other_work || share > uses_[*beside_other_work].share + share_rounding) &&
               StepCalls(timeline_, calls_of(node)).hold_most_work()) {
      beside_other_work = node;
    }
  }
  const std::optional<Index> node = beside_other_work ? beside_other_work : single;
  return node ? StepCalls(timeline_, calls_of(*node)).steps(StepEvidence::range, tree_.nodes[*node].name)
              : std::nullopt;
}

std::optional<Steps> StepRanges::steps_of_best(const std::function<bool(const Use&)>& fits) const {
  std::optional<Index> best;
  for (Index node = 1; node < size_of(uses_); ++node) {
    const Use& use = uses_[node];
    // One of emit_nvtx's operators may come once in each step, and is no step for that.
    if (use.calls >= 2 && use.share > 0 && fits(use) && !tree_.nodes[node].name.starts_with("aten::") &&
        !has_any(lower_case(tree_.nodes[node].name), {"epoch"}) &&
        (!best || use.share > uses_[*best].share + share_rounding)) {
      best = node;
    }
  }
  if (!best) return std::nullopt;
  const Index parent = tree_.nodes[*best].parent;
  const bool is_part = has_any(lower_case(tree_.nodes[*best].name), {"micro"});
  const Index node = is_part && uses_[parent].calls >= 2 ? parent : *best;
  return StepCalls(timeline_, calls_of(node)).steps(StepEvidence::range, tree_.nodes[node].name);
}

std::optional<Steps> StepRanges::repeating(size_t periods) const {
  return steps_of_best([&](const Use& use) {
    return std::max(use.calls, periods) - std::min(use.calls, periods) <=
           steps_cut_by_window + periods / periods_per_irregular_step;
  });
}

std::optional<Steps> StepRanges::holding_most_work() const {
  return steps_of_best([](const Use& use) { return use.share >= least_share_of_step; });
}

}  // namespace gpu_profile
