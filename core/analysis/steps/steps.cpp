#include "core/analysis/steps/steps.hpp"

#include "core/analysis/steps/from_kernels.hpp"
#include "core/analysis/steps/from_ranges.hpp"
#include "core/analysis/steps/requests.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

std::optional<Steps> best_steps(const Timeline& timeline, const RangeTree& tree,
                                const std::optional<std::string>& glob, const PieceReader& pieces) {
  if (auto steps = glob ? steps_of_glob(timeline, tree, *glob) : std::nullopt) return steps;
  const StepRanges ranges(timeline, tree);
  if (auto steps = ranges.named_like_step()) return steps;
  std::optional<Steps> of_work = steps_of_kernels(pieces);
  if (!of_work) of_work = steps_of_collectives(timeline);
  const bool is_sure = of_work && !of_work->doubt;
  if (auto steps = is_sure ? ranges.repeating(of_work->count()) : std::nullopt) return steps;
  // The layers of a model repeat too, and have no evidence but that.
  const bool is_weak = !is_sure || of_work->may_be_inner_loop;
  if (auto steps = is_weak ? ranges.holding_most_work() : std::nullopt) return steps;
  return of_work;
}

}  // namespace

std::vector<Time> Steps::edges() const {
  std::vector<Time> instants{all.front().span.start};
  for (const Step& step : all) instants.push_back(step.span.end);
  return instants;
}

IntervalSet Steps::other_work() const {
  std::vector<Interval> holes;
  for (size_t step = 1; step < all.size(); ++step) {
    if (all[step - 1].span.end < all[step].span.start)
      holes.push_back({all[step - 1].span.end, all[step].span.start});
  }
  return IntervalSet(std::move(holes));
}

bool asks_for_no_steps(const std::optional<std::string>& glob) {
  return glob && lower_case(trim(*glob)) == "none";
}

std::optional<Steps> find_steps(const Timeline& timeline, const RangeTree& tree,
                                const std::optional<std::string>& glob, const PieceReader& pieces) {
  const bool is_server = asks_for_no_steps(glob);
  std::optional<Steps> steps = best_steps(
      timeline, tree, is_server ? std::nullopt : glob,
      pieces ? pieces : [&](const PieceVisitor& visit) { visit(timeline); });
  if (steps && steps->evidence != StepEvidence::glob && !steps->doubt) find_requests(*steps, is_server);
  return steps;
}

}  // namespace gpu_profile
