#include "core/analysis/stragglers/batches.hpp"

#include <fmt/core.h>

#include "core/analysis/stragglers/straggler_text.hpp"
#include "core/analysis/stragglers/verdict.hpp"

namespace gpu_profile {
namespace {

// The slowest of many healthy GPUs is a few percent behind their mean, in any step. So it takes the first of
// the time where the launches or the partners show larger batches, the second where only the optimizer does,
// and the third where all that is seen is that the lag stays with no GPU.
constexpr Percent least_cost_of_batches{3}, least_cost_by_optimizer{6}, least_cost_by_moving{10};
// A rank that has this much of the excess is a straggler, and the batches are not to blame.
constexpr Percent excess_of_one_rank{80};
// Uneven batches cost something in most steps: the median one has this much of the mean cost. A step that is
// cut short, or whose work slips into the next, does not.
constexpr Percent least_cost_of_usual_step{25};

// That the heavy ranks have more data, or nothing.
std::string sign_of_batches(const CellEvidence& seen, Time cost, const StepGrid& grid) {
  if (is_more_work(seen.growth, seen.slowdown))
    return fmt::format("It launches {:.0f}% more {} than a typical one", 100 * seen.growth,
                       seen.has_sizes ? "threads" : "kernels");
  if (seen.shares_gpu || seen.optimizer == Slowed::yes) return "";
  if (seen.partners == Slowed::yes) return "The ranks that work on its batch take longer with it";
  if (seen.partners == Slowed::no) return "";
  if (seen.optimizer == Slowed::no && reaches(cost, least_cost_by_optimizer, grid.compared_time()))
    return "Its optimizer, whose work is fixed, takes no longer";
  return seen.optimizer == Slowed::unknown && reaches(cost, least_cost_by_moving, grid.compared_time())
             ? "The lag stays with no GPU"
             : "";
}

// A slow rank's passes are evened out only among themselves, or its peers would take over its lag.
void add_even_passes(const Roles& roles, const std::set<const RankSummary*>& slow, Remedies& remedies) {
  for (const RankGroup& set : roles.sets()) {
    std::array<RankGroup, 2> parts;
    for (const RankSummary* rank : set) parts.at(slow.contains(rank) ? 1 : 0).push_back(rank);
    for (const RankGroup& part : parts) {
      if (!part.empty()) remedies.push_back({.kind = Remedy::Kind::share_by_pass, .ranks = numbers_of(part)});
    }
  }
}

}  // namespace

std::optional<UnevenBatches> find_uneven_batches(const RankGroup& peers, const Roles& roles,
                                                 const StepGrid& grid) {
  if (peers.size() < 2) return std::nullopt;
  UnevenBatches found;
  std::vector<SlowCell> heavy;
  std::map<const RankSummary*, Time> excesses;
  std::vector<Time> costs;
  Time waited{0};
  RankGroup order = peers;
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) {
    const auto compute = [&](const RankSummary* rank) { return rank->cells[cell].compute; };
    std::sort(order.begin(), order.end(), [&](auto* a, auto* b) { return compute(a) < compute(b); });
    Time sum{0};
    for (const RankSummary* rank : peers) {
      sum += compute(rank);
      waited += rank->cells[cell].whole_wait;
    }
    const Time mean = divided(sum, peers.size());
    for (const RankSummary* rank : peers) excesses[rank] += std::max(compute(rank) - mean, Time(0));
    heavy.push_back({order.back(), order[(order.size() - 1) / 2], cell});
    found.heaviest += compute(order.back());
    found.mean += mean;
    costs.push_back(compute(order.back()) - mean);
    if (grid.slow_steps_in(cell) > 0)
      found.in_slow_cells[cell] = compute(order.back()) - compute(heavy.back().other);
  }
  found.cost = found.heaviest - found.mean;
  if (!reaches(found.cost, least_cost_of_batches, grid.compared_time()) ||
      2 * divided(waited, peers.size()) < found.cost ||
      !reaches(median(costs), least_cost_of_usual_step, divided(found.cost, costs.size())))
    return std::nullopt;
  found.moves = !reaches(largest_entry(excesses).second, excess_of_one_rank, found.cost);
  found.sign = sign_of_batches(weigh_cells(heavy, roles), found.cost, grid);
  found.ranks = peers;
  return found.sign.empty() ? std::nullopt : std::optional(std::move(found));
}

std::optional<Finding> uneven_batches_finding(const std::vector<UnevenBatches>& by_stage,
                                              const std::optional<UnevenMicroBatches>& within_steps,
                                              const std::set<const RankSummary*>& slow, const Roles& roles,
                                              const Judged& judged) {
  if (by_stage.empty() && !within_steps) return std::nullopt;
  const Program& program = judged.program;
  UnevenBatches worst;
  RankGroup ranks;
  Remedies remedies;
  for (const UnevenBatches& stage : by_stage) {
    if (stage.cost > worst.cost) worst = stage;
    ranks.insert(ranks.end(), stage.ranks.begin(), stage.ranks.end());
    // Ranks that run more kernels for more data have no like passes.
    remedies.push_back({.kind = Remedy::Kind::share_by_step, .ranks = numbers_of(stage.ranks)});
  }
  add_even_passes(roles, slow, remedies);
  Finding found = more_work_finding("uneven-batches", within_steps ? judged.ranks : ranks,
                                    worst.cost + (within_steps ? within_steps->cost : Time(0)), program);
  found.remedies = std::move(remedies);
  found.charges.in_slow_cells = worst.in_slow_cells;
  found.text =
      within_steps
          ? fmt::format(
                "The micro-batches are uneven, and the ranks wait {} for those with more work. Passes "
                "through the same layers differ by {:.0f}% within a step. Give every micro-batch equal work, "
                "on all ranks",
                cost_text(found, program), 100 * within_steps->spread)
          : fmt::format(
                "The batches are uneven, and the ranks wait {} for the one with more work{} ({}, on average "
                "{}). {}. Give the ranks equal work in each step and micro-batch",
                cost_text(found, program), worst.moves ? ", which changes from step to step" : "",
                each_step(worst.heaviest, program.grid), each_step(worst.mean, program.grid), worst.sign);
  found.text +=
      ": group the samples by length, or deal out sequences so that the sums of their squared lengths are "
      "equal.";
  return found;
}

}  // namespace gpu_profile
