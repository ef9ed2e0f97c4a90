#include "core/report/timeline/probes.hpp"

#include <set>

namespace gpu_profile {
namespace {

// Each takes up to two ranks and a step of the page's events.
constexpr size_t most_probes = 8;
// Of a finding about more ranks than these, the first ones stand for all.
constexpr size_t most_ranks_tried = 32;
// The typical step is held anyway, and has the critical path. It serves if its cost is this near the typical
// one.
constexpr Percent most_off_typical{25};

std::optional<Sign> sign_of(const Finding& finding) {
  static const std::map<std::string_view, Sign> by_kind{{"idle-gap", Sign::long_gaps},
                                                        {"stall", Sign::long_gaps},
                                                        {"launch-bound", Sign::short_gaps},
                                                        {"synchronising-copies", Sign::gaps_at_waits},
                                                        {"synchronisation", Sign::gaps_at_waits},
                                                        {"pageable-copies", Sign::pageable_copies},
                                                        {"no-tensor-cores", Sign::plain_kernels},
                                                        {"unaligned-sizes", Sign::unaligned_kernels},
                                                        {"slow-steps", Sign::whole_step},
                                                        {"drift", Sign::whole_step},
                                                        {"hang", Sign::standstill},
                                                        {"out-of-memory", Sign::refusal}};
  if (const auto known = by_kind.find(finding.kind); known != by_kind.end()) return known->second;
  // It is a little of each gap.
  if (finding.kind == "profiler-overhead") return std::nullopt;
  if (finding.cause == "host") return Sign::long_gaps;
  if (finding.cause == "copies") return Sign::copies;
  if (finding.cause == "network" || finding.cause == "communication") return Sign::transfers;
  if (finding.kind == "straggler" || finding.kind.starts_with("uneven-")) return Sign::lateness;
  return std::nullopt;
}

// How much of what the sign marks a rank has in a step. It is that of the step's cell where that has several.
Time cost_in(const StepGrid& grid, const RankSummary& rank, const ReplayedStep& step, Sign sign) {
  const size_t place = grid.steps_in_cell == 0 ? 0 : step.number / grid.steps_in_cell;
  if (sign == Sign::whole_step || place >= rank.cells.size()) return step.span.length();
  const Cell& cell = rank.cells[place];
  switch (sign) {
    case Sign::long_gaps:
    case Sign::short_gaps:
    case Sign::gaps_at_waits: return cell.idle;
    case Sign::transfers: return cell.transfer;
    case Sign::copies:
    case Sign::pageable_copies: return cell.copy;
    default: return cell.compute;
  }
}

// A finding about stalls is shown in one of its own, and any other in a step that does not stall.
Stretch steps_of(const Finding& finding, const StepGrid& grid, const Stretch& steps) {
  if (grid.steps_in_cell == 0) return steps;
  if (finding.kind == "stall")
    return {std::ranges::max(steps, {}, [](auto& step) { return step.span.length(); })};
  if (finding.kind == "drift") return {steps[steps.size() * 9 / 10]};
  std::set<size_t> named, cells;
  for (const Remedy& remedy : finding.remedies) {
    named.insert(remedy.steps.begin(), remedy.steps.end());
    cells.insert(remedy.cells.begin(), remedy.cells.end());
  }
  Stretch own, stalls;
  for (const ReplayedStep& step : steps) {
    const bool is_own = !named.empty()   ? named.contains(step.number)
                        : !cells.empty() ? cells.contains(step.number / grid.steps_in_cell)
                                         : !step.stalls;
    if (is_own) own.push_back(step);
    if (is_own && step.stalls) stalls.push_back(step);
  }
  // In a cell of several steps, those that stall are the ones that it is about.
  return grid.steps_in_cell > 1 && !stalls.empty() ? stalls : own;
}

struct Candidate {
  const RankSummary* rank = nullptr;
  const ReplayedStep* step = nullptr;
  Time cost{0};
};

Candidate typical_candidate(const StepGrid& grid, const RankGroup& ranks, const Stretch& steps, Sign sign) {
  std::vector<Candidate> all;
  for (const ReplayedStep& step : steps) {
    // Where the ranks take turns, it is one rank in each step.
    const auto cost_of = [&](const RankSummary* rank) { return cost_in(grid, *rank, step, sign); };
    const RankSummary* worst = std::ranges::max(ranks, {}, cost_of);
    all.push_back({worst, &step, cost_of(worst)});
  }
  const Candidate typical = typical_by_cost(all);
  const auto held = std::ranges::find_if(all, [&](const Candidate& one) {
    return one.step->is_typical &&
           !exceeds(std::chrono::abs(one.cost - typical.cost), most_off_typical, typical.cost);
  });
  return held == all.end() ? typical : *held;
}

class Prober {
 public:
  Prober(const Summary& summary, const RankGroup& ranks) : summary_(summary), ranks_(ranks) {
    for (const Finding& finding : summary.findings) {
      if (finding.ranks.size() < ranks.size()) blamed_.insert(finding.ranks.begin(), finding.ranks.end());
    }
  }

  [[nodiscard]] std::optional<Probe> probe(const Finding& finding, const Stretch& steps, bool is_free) const {
    const std::optional<Sign> sign = sign_of(finding);
    RankGroup own;
    for (const RankSummary* rank : ranks_) {
      if ((finding.ranks.empty() || is_of(finding, *rank)) && own.size() < most_ranks_tried)
        own.push_back(rank);
    }
    if (!sign || own.empty()) return std::nullopt;
    Probe probe{
        .finding = finding.text, .file = {}, .peer = {}, .sign = *sign, .within = {}, .range = finding.range};
    if (finding.where) probe.line = finding.where->frame;
    const bool is_moment = sign == Sign::standstill || sign == Sign::refusal;
    const Stretch fit =
        is_moment ? Stretch{{last_moments(*own[0], *sign, steps)}} : steps_of(finding, summary_.grid, steps);
    if (fit.empty() || (is_moment && !is_free)) return std::nullopt;
    const Candidate chosen =
        is_moment ? Candidate{own[0], fit.data()} : typical_candidate(summary_.grid, own, fit, *sign);
    probe.file = chosen.rank->process.file;
    probe.within = chosen.step->span;
    if (const RankSummary* peer = peer_of(finding, chosen, *sign)) {
      probe.peer = peer->process.file;
      probe.is_within_stage = stage_with(chosen.rank->identity.rank).contains(peer->identity.rank);
    }
    return probe;
  }

 private:
  static bool is_of(const Finding& finding, const RankSummary& rank) {
    return std::ranges::binary_search(finding.ranks, rank.identity.rank);
  }

  [[nodiscard]] std::set<Rank> stage_with(Rank rank) const {
    for (const std::vector<Rank>& stage : summary_.layout.stages) {
      if (std::ranges::binary_search(stage, rank)) return {stage.begin(), stage.end()};
    }
    return {};
  }

  // From about a step before the rank's work ends, or before it was refused memory.
  [[nodiscard]] Interval last_moments(const RankSummary& rank, Sign sign, const Stretch& steps) const {
    const Time lead = steps.back().span.length();
    if (sign == Sign::refusal && rank.process.last_refusal)
      return {rank.process.last_refusal->time - lead, rank.process.last_refusal->time + lead / 4};
    const Time last = std::min(steps.back().span.end, rank.gpu_time->span.value_or(Interval()).end);
    return {last - lead, summary_.window->span.end};
  }

  // One that no finding blames, that does the same work, that it talks to, and that is near it, in that
  // order. The ranks of a tensor group wait for it in every layer, and so look just like it.
  [[nodiscard]] const RankSummary* peer_of(const Finding& finding, const Candidate& chosen, Sign sign) const {
    const Rank own = chosen.rank->identity.rank;
    const std::set<Rank> same_stage = stage_with(own);
    std::set<Rank> partners, in_lockstep;
    for (const LayoutGroup& group : summary_.layout.groups) {
      if (std::ranges::find(group.ranks, own) != group.ranks.end())
        (group.role == GroupRole::tensor ? in_lockstep : partners)
            .insert(group.ranks.begin(), group.ranks.end());
    }
    RankGroup healthy;
    for (const RankSummary* rank : ranks_) {
      const bool is_spared = 2 * cost_in(summary_.grid, *rank, *chosen.step, sign) < chosen.cost;
      if (rank->identity.rank != own && (is_spared || (!finding.ranks.empty() && !is_of(finding, *rank))))
        healthy.push_back(rank);
    }
    if (healthy.empty()) return nullptr;
    return std::ranges::min(healthy, {}, [&](const RankSummary* rank) {
      const Rank other = rank->identity.rank;
      return std::tuple(blamed_.contains(other), !same_stage.contains(other), !partners.contains(other),
                        !in_lockstep.contains(other), std::abs(number(other) - number(own)));
    });
  }

  const Summary& summary_;
  const RankGroup& ranks_;
  std::set<Rank> blamed_;
};

}  // namespace

std::vector<Probe> probes_of(const Summary& summary, const RankGroup& ranks, const Stretch& steps,
                             bool is_free) {
  const Prober prober(summary, ranks);
  std::vector<Probe> probes;
  for (const Finding& finding : summary.findings) {
    if (probes.size() == most_probes) break;
    if (std::optional<Probe> probe = prober.probe(finding, steps, is_free))
      probes.push_back(std::move(*probe));
  }
  return probes;
}

}  // namespace gpu_profile
