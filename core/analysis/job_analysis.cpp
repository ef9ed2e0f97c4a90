#include "core/analysis/job_analysis.hpp"

#include <tuple>

#include "core/analysis/findings.hpp"
#include "core/analysis/problems/advice.hpp"
#include "core/analysis/problems/problems.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {
namespace {

std::vector<HostClock> clocks_of(std::vector<HostInfo> hosts) {
  std::sort(hosts.begin(), hosts.end(), [](const HostInfo& a, const HostInfo& b) {
    return a.index != b.index ? a.index.value_or(INT32_MAX) < b.index.value_or(INT32_MAX)
                              : natural_less(a.name, b.name);
  });
  std::vector<HostClock> clocks;
  for (const HostInfo& host : hosts) {
    clocks.push_back({host.name, host.ahead - hosts[0].ahead, hosts.size() == 1 ? Time(0) : host.error});
  }
  return clocks;
}

}  // namespace

Summary summarise_job(const Inventory& inventory, AnalysedRanks analysed) {
  std::sort(analysed.ranks.begin(), analysed.ranks.end(), [](const RankSummary& a, const RankSummary& b) {
    return std::tie(a.identity.rank, a.identity.attempt) < std::tie(b.identity.rank, b.identity.attempt);
  });
  const Session session = to_session(inventory.session).value_or(Session());
  Summary summary{.job = session.job,
                  .step = session.step,
                  .name = session.name,
                  .origin_wall = session.launched_wall,
                  .job_end = inventory.job_end,
                  .window = analysed.window,
                  .clocks = clocks_of(inventory.hosts),
                  .expected_ranks = analysed.expected,
                  .ranks = std::move(analysed.ranks),
                  .steps = analysed.steps ? std::optional(step_statistics(*analysed.steps)) : std::nullopt,
                  .grid = std::move(analysed.grid),
                  .totals = std::move(analysed.totals),
                  .findings = {},
                  .problems = {}};
  summary.findings = find_findings(inventory, summary);
  summary.problems = find_problems(inventory, summary);
  if (analysed.step_glob && !summary.totals.kernels.empty() && !(analysed.steps && analysed.steps->as_asked))
    summary.problems.push_back(step_not_found(*analysed.step_glob, summary));
  summary.complete =
      std::none_of(summary.problems.begin(), summary.problems.end(), leaves_profile_incomplete);
  return summary;
}

}  // namespace gpu_profile
