#include "core/analysis/stragglers/stages.hpp"

#include <fmt/core.h>

#include "core/analysis/stragglers/straggler_text.hpp"
#include "core/analysis/stragglers/verdict.hpp"

namespace gpu_profile {
namespace {

// Stages are never quite even, so the heavy ones have to exceed the next by this much of the time.
constexpr Percent least_stage_imbalance{5};
// An optimizer with this part of a stage's slowdown is slowed like the rest.
constexpr double optimizer_slowed_alike = 0.5;

struct StageLoad {
  const RankGroup* ranks = nullptr;
  const RankSummary* typical = nullptr;  // the lower median, since a straggler within it is another finding
  Time compute{0};
};

// The heaviest comes first.
std::vector<StageLoad> stage_loads(const Roles& roles, const StepGrid& grid) {
  std::vector<StageLoad> loads;
  for (const RankGroup& set : roles.sets()) {
    if (set.size() < 2 && !roles.are_stages()) continue;
    std::vector<std::pair<Time, size_t>> totals;
    for (const RankSummary* rank : set) totals.emplace_back(compared_compute(*rank, grid), totals.size());
    const auto [compute, middle] = median(totals);
    loads.push_back({&set, set[middle], compute});
  }
  std::stable_sort(loads.begin(), loads.end(),
                   [](const auto& a, const auto& b) { return a.compute > b.compute; });
  return loads;
}

// A stage often has a host of its own, all of whose GPUs may be hot.
std::optional<Finding> throttled_stage(const RankGroup& heavy, const StageLoad& next, Time compute,
                                       const Roles& roles, const Program& program) {
  const double slowdown = ratio(compute - next.compute, next.compute);
  for (const RankSummary* rank : heavy) {
    if (roles.shares_gpu(*rank) || !explains_slowdown(weigh_gauges(*rank, *next.typical), slowdown))
      return std::nullopt;
  }
  Finding found = more_work_finding("straggler", heavy, compute - next.compute, program);
  found.text = fmt::format(
      "{} make the others wait {}. Their GPUs compute {:.0f}% longer than those of the next "
      "heaviest stage. As to the first, {}.",
      capitalised(name_with_places(heavy)), cost_text(found, program), 100 * slowdown,
      weigh_gauges(*heavy[0], *next.typical).text);
  found.remedies = {{.ranks = found.ranks, .factor = ratio(next.compute, compute)}};
  blame_gpus(heavy, found);
  return found;
}

// With as many launches, and an optimizer that is slower too, the stage's GPUs may all be slow. Without
// launch sizes, the output layer is the likelier reason on the last stage.
bool may_be_slow_gpus(const StageLoad& heavy, const StageLoad& next, bool is_last, const Roles& roles,
                      const StepGrid& grid) {
  std::vector<SlowCell> cells;
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell)
    cells.push_back({heavy.typical, next.typical, cell});
  const CellEvidence seen = weigh_cells(cells, roles);
  return !is_more_work(seen.growth, seen.slowdown) && (seen.has_sizes || !is_last) &&
         seen.optimizer_slowdown >= optimizer_slowed_alike * seen.slowdown;
}

}  // namespace

std::optional<Finding> uneven_stages(const Roles& roles, const Program& program) {
  const StepGrid& grid = program.grid;
  const std::vector<StageLoad> loads = stage_loads(roles, grid);
  const auto is_uneven = [&](Time excess) {
    return reaches(excess, least_stage_imbalance, grid.compared_time());
  };
  const auto next = std::find_if(loads.begin(), loads.end(), [&](const StageLoad& one) {
    return is_uneven(loads[0].compute - one.compute);
  });
  if (next == loads.end() || loads[0].ranks->size() < 2) return std::nullopt;
  Time sum{0};
  for (const StageLoad& stage : loads) sum += stage.compute;
  const Time most = loads[0].compute, mean = divided(sum, loads.size());
  // Where several are heavy, the light ones can take only so much from each.
  const bool is_one = next == loads.begin() + 1;
  const Time cost = most - (is_one ? next->compute : std::max(next->compute, mean));
  if (!is_uneven(cost)) return std::nullopt;
  RankGroup heavy;
  for (auto stage = loads.begin(); stage != next; ++stage)
    heavy.insert(heavy.end(), stage->ranks->begin(), stage->ranks->end());
  if (auto throttled = throttled_stage(heavy, *next, most, roles, program)) return throttled;

  Finding found = more_work_finding("uneven-stages", heavy, cost, program);
  for (const StageLoad& stage : loads)
    found.remedies.push_back({.ranks = numbers_of(*stage.ranks), .factor = ratio(mean, stage.compute)});
  const bool is_last = is_one && roles.are_stages() && loads[0].ranks == &roles.sets().back();
  if (may_be_slow_gpus(loads[0], *next, is_last, roles, grid)) {
    found.cause.clear();
    found.reason.clear();
    found.text = fmt::format(
        "The {} ({}) compute{} for longer: {}{}, and the next heaviest {}. The optimizer takes longer too, "
        "with as many launches, so either there is more work or all those GPUs are slow. Try other GPUs, or "
        "move {} of the work to the other stages.",
        is_one ? "stage" : "stages", name_ranks(found.ranks), is_one ? "s" : "", each_step(most, grid),
        grid.steps_in_cell > 0 ? " a step" : "", each_step(next->compute, grid),
        format_share(most - mean, most));
    return found;
  }
  found.text = fmt::format(
      "The {} ({}) ha{} more to compute: {}{}, and the next heaviest {}. Move {} of {} work to the other "
      "stages{}.",
      is_last  ? "last stage"
      : is_one ? "stage"
               : "stages",
      name_ranks(found.ranks), is_one ? "s" : "ve", each_step(most, grid),
      grid.steps_in_cell > 0 ? " a step" : "", each_step(next->compute, grid),
      format_share(most - mean, most), is_one ? "its" : "their",
      is_last ? ": the last one usually has the output layer and the loss too, so give it fewer layers" : "");
  return found;
}

}  // namespace gpu_profile
