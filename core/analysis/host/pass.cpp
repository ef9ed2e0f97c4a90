#include "core/analysis/host/pass.hpp"

#include <fmt/core.h>

#include "core/analysis/host/delays.hpp"

namespace gpu_profile {
namespace {

// The steady steps or, if the rank has no work in them, all its work.
Interval stretch_to_judge(const RankInput& rank) {
  const std::vector<GpuWork>& work = rank.timeline.work;
  if (work.empty()) return {};
  Interval span = work[0].span;
  for (const GpuWork& one : work) span.end = std::max(span.end, one.span.end);
  span = span.within(rank.timeline.window);
  return rank.grid.steps_in_cell > 0 && span.within(rank.grid.steady()).length() > Time(0)
             ? rank.grid.steady()
             : span;
}

// One for each kind of delay that some of the ranks have, at its median cost among those.
void add_host_findings(const RankGroup& ranks, const StepGrid& grid, bool name_ranks_in_text,
                       std::vector<Finding>& findings) {
  using Case = std::pair<const RankSummary*, const HostDelay*>;
  std::map<std::pair<std::string, RangePath>, std::vector<Case>> alike;
  for (const RankSummary* rank : ranks) {
    for (const HostDelay& delay : rank->get<HostDelays>().found)
      alike[{delay.kind, delay.kind == "idle-gap" ? delay.range : RangePath()}].emplace_back(rank, &delay);
  }
  for (auto& [key, cases] : alike) {
    std::stable_sort(cases.begin(), cases.end(),
                     [](const Case& a, const Case& b) { return a.second->cost < b.second->cost; });
    const auto [typical, delay] = cases[(cases.size() - 1) / 2];
    RankGroup affected;
    for (const Case& one : cases) affected.push_back(one.first);
    const Interval stretch = typical->get<HostDelays>().stretch;
    const auto each_step = stretch == grid.steady() ? grid.per_step(delay->cost) : std::nullopt;
    const std::string who = name_ranks_in_text ? "On " + name_ranks(numbers_of(affected)) + " the" : "The";
    findings.push_back(
        {.kind = delay->kind,
         .ranks = numbers_of(affected),
         .range = delay->range,
         .cost_total = delay->cost,
         .cost_per_step = each_step,
         .text = fmt::format("{} GPU {} for {}{} ({}). {}", who, delay->what,
                             format_time(each_step.value_or(delay->cost)), each_step ? " a step" : "",
                             format_share(delay->cost, stretch.length()), delay->evidence)});
  }
}

class HostDelaysReader final : public RankReader {
 public:
  explicit HostDelaysReader(const RankInput& rank)
      : grid_(rank.grid), finder_(rank.timeline, rank.tree, stretch_to_judge(rank)) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    finder_.add(piece, shared.get<Partition>());
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    report.summary.results.put(std::move(finder_).find(last_piece.names));
    if (!report.summary.process.reduced) add_host_findings({&report.summary}, grid_, false, report.findings);
  }

 private:
  const StepGrid& grid_;
  HostDelayFinder finder_;
};

void find_host_delays_of_job(const Inventory& /*inventory*/, Summary& summary) {
  const RankGroup latest = summary.latest_ranks();
  RankGroup untold = latest;
  std::erase_if(untold, [](const RankSummary* rank) { return rank->has_holes() || rank->process.reduced; });
  for (const Finding& found : summary.findings) {
    const bool tells_of_host =
        found.kind == "straggler" && (found.cause == "host" || found.cause == "copies");
    if (!tells_of_host || found.ranks.size() == latest.size()) continue;
    std::erase_if(untold, [&](const RankSummary* rank) {
      return std::binary_search(found.ranks.begin(), found.ranks.end(), rank->identity.rank);
    });
  }
  add_host_findings(untold, summary.grid, latest.size() > 1, summary.findings);
}

}  // namespace

const Pass host_delays_pass{.read_rank = make_reader<HostDelaysReader>};
const Pass host_findings_pass{.conclude = find_host_delays_of_job};

}  // namespace gpu_profile
