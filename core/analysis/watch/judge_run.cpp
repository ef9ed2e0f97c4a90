#include "core/analysis/watch/judge_run.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/watch/slowdowns.hpp"
#include "core/analysis/watch/watched_stalls.hpp"

namespace gpu_profile {
namespace {

// An agent keeps no more of either, and a forged file must not make each of millions read the history.
constexpr size_t most_judged_of_watch = 64;

const RankSummary& any_rank_of(const Summary& summary) {
  static const RankSummary none{};
  return summary.ranks.empty() ? none : summary.ranks[0];
}

std::optional<WindowChange> change_in(const RunWatch& watch, const Summary& summary) {
  for (const Slowdown& slowdown : watch.slowdowns) {
    if (summary.window && slowdown.window == summary.window->index)
      return change_before(judge_slowdown(slowdown, watch, any_rank_of(summary).process.user_code), summary);
  }
  return std::nullopt;
}

Finding finding_of_hang(const Alert& alert, Time until, const UserCode& user_code) {
  Finding hang{.kind = "hang",
               .ranks = alert.ranks,
               .cost_total = until - alert.since,
               .text = fmt::format("A hang began at {}, and lasted for the remaining {}. {}",
                                   format_long_time(alert.since), format_long_time(until - alert.since),
                                   alert.standstill.empty() ? alert.text : alert.standstill),
               .where = alert.where};
  const std::set<Rank> blamed(alert.ranks.begin(), alert.ranks.end());
  for (const auto& [ranks, stack] : alert.stacks) {
    const bool waits = !blamed.empty() && !ranks.empty() && !blamed.contains(ranks[0]);
    if (waits) hang.waiting_ranks.insert(hang.waiting_ranks.end(), ranks.begin(), ranks.end());
    hang.stacks.push_back(
        {ranks, {.stack = stack, .waits = waits || shows_wait(stack)}, "", where_in(stack, user_code)});
  }
  return hang;
}

void add_lasting_hang(const RunWatch& watch, Summary& summary) {
  Findings& findings = summary.findings;
  if (has_hang(findings)) return;
  const auto alert = std::find_if(watch.alerts.rbegin(), watch.alerts.rend(),
                                  [](const Alert& one) { return one.kind == AlertKind::hang && !one.ended; });
  if (alert == watch.alerts.rend()) return;
  findings.push_back(finding_of_hang(*alert, watch.until, any_rank_of(summary).process.user_code));
  sort_by_gain(findings);
}

}  // namespace

Findings costly_findings(const WholeRun& run) {
  Findings findings;
  for (const JudgedStalls& stalls : run.stalls) {
    if (stalls.is_costly) findings.push_back(stalls.finding);
  }
  for (const JudgedSlowdown& slowdown : run.slowdowns) {
    const bool is_told = run.change && run.change->slowdown.seen.window == slowdown.seen.window;
    if (slowdown.is_costly && !is_told) findings.push_back(slowdown.finding);
  }
  sort_by_gain(findings);
  return findings;
}

WholeRun run_around_window(const RunWatch& watch, const Summary& summary) {
  WholeRun run;
  const Interval span = summary.window ? summary.window->span : Interval();
  std::copy_if(
      watch.alerts.begin(), watch.alerts.end(), std::back_inserter(run.alerts),
      [&](const Alert& one) { return one.since <= span.end && one.ended.value_or(never) >= span.start; });
  run.change = change_in(watch, summary);
  return run;
}

WholeRun judge_whole_run(std::shared_ptr<const RunWatch> watch, const Settings& settings, Summary& summary) {
  WholeRun run;
  run.alerts = watch->alerts;
  add_lasting_hang(*watch, summary);
  run.change = change_in(*watch, summary);
  if (!is_watched_job(settings)) return run;
  run.awaits_slowdown = settings.start.kind == Trigger::Kind::slow;
  run.wants_no_steps = asks_for_no_steps(settings.step);
  run.steps = watched_steps(*watch);
  const RankSummary& rank = any_rank_of(summary);
  for (const WatchedStalls& stalls : watch->stalls) {
    if (run.steps && run.stalls.size() < most_judged_of_watch)
      run.stalls.push_back(judge_stalls(stalls, *watch, *run.steps, rank));
  }
  for (const Slowdown& slowdown : watch->slowdowns) {
    if (run.slowdowns.size() < most_judged_of_watch)
      run.slowdowns.push_back(judge_slowdown(slowdown, *watch, rank.process.user_code));
  }
  run.watch = std::move(watch);
  // A window's findings share one account of its own time.
  if (summary.window) return run;
  for (Finding& finding : costly_findings(run)) {
    if (finding.ranks.empty()) finding.ranks = numbers_of(summary.main_ranks());
    summary.findings.push_back(std::move(finding));
  }
  sort_by_gain(summary.findings);
  return run;
}

}  // namespace gpu_profile
