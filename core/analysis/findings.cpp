#include "core/analysis/findings.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/hangs/hangs.hpp"
#include "core/analysis/stragglers/stragglers.hpp"
#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

void sort_by_cost(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::pair(a.kind == "hang", a.cost_total) > std::pair(b.kind == "hang", b.cost_total);
  });
}

// What is missing from a recording reads as idle.
bool has_holes(const RankSummary* rank) {
  return rank->process.dropped > 0 || rank->process.damaged;
}

// A GPU that a process opened, and on which nobody does a twentieth of the work of that process's busiest.
std::optional<Finding> idle_gpus(const RankGroup& ranks) {
  std::map<std::pair<std::string, std::string>, Time> busy;
  for (const RankSummary* rank : ranks) {
    for (const DeviceTime& gpu : rank->gpus)
      busy[{rank->process.host, gpu.gpu.uuid}] +=
          gpu.gpu_time ? gpu.gpu_time->span_length() - gpu.gpu_time->idle : never / 4096;
  }
  RankGroup holders;
  std::string example;
  Time wasted{0};
  for (const RankSummary* rank : ranks) {
    if (!rank->gpu_time || !rank->gpu_time->span) continue;
    size_t opened = 0;
    size_t idle = 0;
    for (const GpuInfo& gpu : rank->process.gpus) {
      if (gpu.use == recording::DeviceUse::visible) continue;
      ++opened;
      const Time used = busy[{rank->process.host, gpu.uuid}];
      if (used * 20 >= rank->gpu_time->span_length() - rank->gpu_time->idle) continue;
      ++idle;
      if (example.empty())
        example = fmt::format("GPU {} on {} works for {} of {}", gpu.ordinal, rank->process.host,
                              format_time(used), format_time(rank->gpu_time->span_length()));
    }
    if (idle == 0) continue;
    holders.push_back(rank);
    wasted = std::max(wasted, divided(rank->gpu_time->span_length() * static_cast<int64_t>(idle), opened));
  }
  if (holders.empty()) return std::nullopt;
  return Finding{
      "idle-gpu",
      numbers_of(holders),
      "",
      {},
      wasted,
      std::nullopt,
      fmt::format("{} opened a GPU and left it idle: {}. Spread the work over the GPUs, or ask for fewer.",
                  capitalised(name_ranks(numbers_of(holders))), example),
      {}};
}

}  // namespace

std::optional<Time> per_step(Time total, const StepGrid& grid) {
  return grid.steps_in_cell == 0 ? std::nullopt : std::optional(divided(total, grid.steady_steps()));
}

std::vector<Rank> numbers_of(const RankGroup& ranks) {
  std::set<Rank> numbers;
  for (const RankSummary* rank : ranks) numbers.insert(rank->identity.rank);
  return {numbers.begin(), numbers.end()};
}

std::string name_with_places(const RankGroup& ranks) {
  std::set<std::string, decltype(&natural_less)> hosts(natural_less);
  for (const RankSummary* rank : ranks) hosts.insert(rank->process.host);
  std::string places = name_hosts({hosts.begin(), hosts.end()});
  if (ranks.size() == 1 && ranks[0]->gpus.size() == 1)
    places += fmt::format(", GPU {}", ranks[0]->gpus[0].gpu.ordinal);
  return name_ranks(numbers_of(ranks)) + " (" + places + ")";
}

std::vector<Finding> host_findings(const RankGroup& ranks, const StepGrid& grid, bool name_ranks_in_text) {
  using Case = std::pair<const RankSummary*, const HostDelay*>;
  std::map<std::pair<std::string, RangePath>, std::vector<Case>> alike;
  for (const RankSummary* rank : ranks) {
    for (const HostDelay& delay : rank->host_delays.found)
      alike[{delay.kind, delay.kind == "idle-gap" ? delay.range : RangePath()}].emplace_back(rank, &delay);
  }
  std::vector<Finding> findings;
  for (auto& [key, cases] : alike) {
    std::stable_sort(cases.begin(), cases.end(),
                     [](const Case& a, const Case& b) { return a.second->cost < b.second->cost; });
    const auto [typical, delay] = cases[(cases.size() - 1) / 2];
    RankGroup affected;
    for (const Case& one : cases) affected.push_back(one.first);
    const auto each_step =
        typical->host_delays.stretch == grid.steady() ? per_step(delay->cost, grid) : std::nullopt;
    const std::string who = name_ranks_in_text ? "On " + name_ranks(numbers_of(affected)) + " the" : "The";
    findings.push_back(
        {delay->kind,
         numbers_of(affected),
         "",
         delay->range,
         delay->cost,
         each_step,
         fmt::format("{} GPU {} for {}{} ({}). {}", who, delay->what,
                     format_time(each_step.value_or(delay->cost)), each_step ? " a step" : "",
                     format_share(delay->cost, typical->host_delays.stretch.length()), delay->evidence),
         {}});
  }
  sort_by_cost(findings);
  return findings;
}

std::vector<Finding> find_findings(const Inventory& inventory, const Summary& summary) {
  if (!summary.window) return {};
  RankGroup latest;
  std::map<int, RankGroup> throughout;  // by replica, since none waits for another
  for (const RankSummary& rank : summary.ranks) {
    if (!rank.identity.latest) continue;
    latest.push_back(&rank);
    const bool whole = rank.gpu_time && rank.gpu_time->span && !has_holes(&rank);
    if (whole &&
        rank.gpu_time->span->within(summary.grid.steady()).length() * 2 > summary.grid.steady().length())
      throughout[replica_of(rank.process)].push_back(&rank);
  }
  std::vector<Finding> findings;
  for (const auto& [replica, ranks] : throughout) {
    for (Finding& found :
         find_stragglers(ranks, summary.grid, error_between_clocks(inventory).value_or(Time(0))))
      findings.push_back(std::move(found));
  }

  // A straggler's own idle time and copies have just been told.
  RankGroup others = latest;
  std::erase_if(others, [](const RankSummary* rank) { return has_holes(rank) || rank->process.reduced; });
  for (const Finding& straggler : findings) {
    if (straggler.ranks.size() == latest.size() || (straggler.cause != "host" && straggler.cause != "copies"))
      continue;
    std::erase_if(others, [&](const RankSummary* rank) {
      return std::binary_search(straggler.ranks.begin(), straggler.ranks.end(), rank->identity.rank);
    });
  }
  for (Finding& delay : host_findings(others, summary.grid, latest.size() > 1))
    findings.push_back(std::move(delay));
  if (auto hang = find_hang(inventory, summary)) findings.push_back(*hang);
  if (auto idle = idle_gpus(latest)) findings.push_back(*idle);
  sort_by_cost(findings);
  return findings;
}

}  // namespace gpu_profile
