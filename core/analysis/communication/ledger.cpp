#include "core/analysis/communication/ledger.hpp"

#include <fmt/core.h>

#include "core/analysis/layout/groups.hpp"

namespace gpu_profile {

TransferLedger::TransferLedger(const Judged& judged, const Findings& earlier) : judged_(judged) {
  std::map<uint64_t, std::pair<int, const RankSummary*>> members;  // how many, and the last that was counted
  Time exposed{0};
  for (const RankSummary* rank : judged.ranks) {
    exposed += rank->steady.transfer();
    for (const Flow& flow : rank->get<Traffic>().flows) {
      auto& [count, last] = members[flow.communicator];
      // The compute that a recording has lost would have hidden some of the transfer.
      if (!rank->has_holes() && std::exchange(last, rank) != rank) ++count;
    }
  }
  Time slow_links{0};
  for (const Finding& finding : earlier)
    slow_links += finding.cause == "network" ? finding.cost_total.value_or(Time(0)) : Time(0);
  const double left = std::max(1 - ratio(slow_links, divided(exposed, judged.ranks.size())), 0.0);
  for (const RankSummary* rank : judged.ranks) {
    for (const Flow& flow : rank->get<Traffic>().flows) {
      if (flow.communicator == 0 || flow.size < 2 || members[flow.communicator].first < flow.size ||
          flow.all.exposed <= Time(0))
        continue;
      flows_.push_back({rank, &flow, role_in(judged.program.layout, flow)});
      left_[&flow] = scaled(flow.all.exposed, left);
    }
  }
}

size_t TransferLedger::steps() const {
  return std::max<size_t>(judged_.program.grid.steady_steps - judged_.program.grid.slow_steps, 1);
}

// The replay scales all of a flow's transfers, so that they lose as much in all.
Remedies TransferLedger::remedies_for(const FlowGains& gains, bool by_names) const {
  struct Sums {
    Time gain{0}, whole{0};
    std::set<uint64_t> communicators;
  };
  std::map<std::pair<GroupRole, std::string>, Sums> by_operation;
  for (const auto& [of, gain] : gains) {
    Sums& sums = by_operation[{of.role, of.flow->name}];
    sums.gain += gain;
    sums.whole += of.flow->all.whole;
    sums.communicators.insert(of.flow->communicator);
  }
  for (const RankFlow& other : flows_) {
    if (!by_names || !other.rank->process.reduced) continue;
    if (const auto alike = by_operation.find({other.role, other.flow->name}); alike != by_operation.end())
      alike->second.communicators.insert(other.flow->communicator);
  }
  Remedies remedies;
  for (const auto& [operation, sums] : by_operation) {
    remedies.push_back({.kind = Remedy::Kind::scale,
                        .part = Remedy::Part::transfer,
                        .factor = std::max(1 - ratio(sums.gain, sums.whole), 0.0),
                        .communicators = {sums.communicators.begin(), sums.communicators.end()},
                        .operation = operation.second});
  }
  return remedies;
}

std::optional<Finding> TransferLedger::charge(std::string kind, const FlowGains& gains, Percent least,
                                              bool by_names) {
  const auto cost_of = [&](const FlowGain& one) {
    return scaled(left_.at(one.of.flow), std::min(ratio(one.gain, one.of.flow->all.exposed), 1.0));
  };
  RankGroup ranks;
  Time cost{0}, time{0};
  for (const FlowGain& one : gains) {
    cost += cost_of(one);
    ranks.push_back(one.of.rank);
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  for (const RankSummary* rank : ranks) time += rank->steady.total();
  if (cost <= Time(0) || !reaches(cost, least, time)) return std::nullopt;
  for (const FlowGain& one : gains) left_.at(one.of.flow) -= cost_of(one);

  const auto judged_ranks =
      std::count_if(judged_.ranks.begin(), judged_.ranks.end(),
                    [&](const RankSummary* rank) { return !by_names || !rank->process.reduced; });
  Finding finding{.kind = std::move(kind),
                  .ranks = numbers_of(ranks),
                  .cause = "communication",
                  .range = costliest_flow(gains).flow->range,
                  .cost_total = divided(cost, static_cast<size_t>(judged_ranks)),
                  .text = {},
                  .remedies = remedies_for(gains, by_names)};
  if (judged_.program.steps) {
    const Time per_step = divided(finding.cost_total.value_or(Time(0)), steps());
    finding.cost_per_step = per_step;
    finding.cost_total = per_step * static_cast<int64_t>(judged_.program.grid.steady_steps);
  }
  return finding;
}

std::string TransferLedger::cost_text(const Finding& finding) const {
  const Time cost = finding.cost_per_step.value_or(finding.cost_total.value_or(Time(0)));
  const std::optional<StepStatistics>& steps = judged_.program.steps;
  const Time whole =
      steps ? steps->mean : divided(sum_of(steady_breakdown(judged_.ranks)), judged_.ranks.size());
  return fmt::format("{}{} ({})", format_time(cost), steps ? " a step" : "", format_share(cost, whole));
}

std::string TransferLedger::how_often(uint64_t calls, const Finding& finding) const {
  const size_t parts = finding.ranks.size() * steps();
  return counted((calls + parts / 2) / parts, "time") + (judged_.program.steps ? " a step" : "");
}

const RankFlow& costliest_flow(const FlowGains& gains) {
  return std::max_element(gains.begin(), gains.end(),
                          [](const auto& a, const auto& b) { return a.gain < b.gain; })
      ->of;
}

}  // namespace gpu_profile
