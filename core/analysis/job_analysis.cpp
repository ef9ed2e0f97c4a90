#include "core/analysis/job_analysis.hpp"

#include <tuple>

#include "core/analysis/advice.hpp"
#include "core/analysis/findings.hpp"
#include "core/analysis/problems.hpp"
#include "core/control/session.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;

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

// As the agents agreed on it or, without them, the earliest trigger. `never` if there was none.
Time triggered_start(const Inventory& inventory) {
  Time start = never;
  for (const HostInfo& host : inventory.hosts)
    start = std::min(start, host.window ? host.window->span.start : never);
  if (start != never) return start;
  for (const ProcessInfo& process : inventory.processes)
    start = std::min(start, process.trigger.fired.value_or(never));
  return start;
}

}  // namespace

std::optional<Window> settle_window(const Inventory& inventory) {
  const Settings settings = settings_of(inventory);
  Window window{1, {settings.start_delay, never}, StopCause::exit};
  if (settings.start_range) window.span.start = triggered_start(inventory);
  if (window.span.start == never) return std::nullopt;
  const auto stop_by = [&](Time stop, StopCause cause) {
    if (stop < window.span.end) window = {window.index, {window.span.start, stop}, cause};
  };
  if (settings.duration) stop_by(window.span.start + *settings.duration, StopCause::duration);

  Time job_end{0};
  for (const HostInfo& host : inventory.hosts) {
    job_end = std::max(job_end, host.last_seen);
    if (host.window) stop_by(host.window->span.end, host.window->cause);
  }
  for (const ProcessInfo& process : inventory.processes) {
    job_end = std::max(job_end, process.alive.end);
    if (process.full_at) stop_by(*process.full_at, StopCause::max_size);
    // On wall clocks a rank may seem to start before the launch; none of it is to be cut off for that.
    if (settings.start_delay == Time(0) && !settings.start_range)
      window.span.start = std::min(window.span.start, process.alive.start);
  }
  stop_by(job_end, StopCause::exit);
  if (window.span.end < window.span.start) return std::nullopt;
  return window;
}

bool has_measured_clocks(const Inventory& inventory) {
  const auto measured = [](const HostInfo& host) { return host.error.has_value(); };
  return inventory.hosts.size() <= 1 || std::all_of(inventory.hosts.begin(), inventory.hosts.end(), measured);
}

Summary summarise_job(const Inventory& inventory, AnalysedRanks analysed) {
  std::sort(analysed.ranks.begin(), analysed.ranks.end(), [](const RankSummary& a, const RankSummary& b) {
    return std::tie(a.identity.rank, a.identity.attempt) < std::tie(b.identity.rank, b.identity.attempt);
  });
  const Session session = to_session(inventory.session).value_or(Session());
  Summary summary{.job = session.job,
                  .step = session.step,
                  .name = session.name,
                  .origin_wall = session.launched_wall,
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
