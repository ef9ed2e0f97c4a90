#include "core/report/watch_page.hpp"

#include "core/model/stack_json.hpp"
#include "core/report/watch_text.hpp"

namespace gpu_profile {
namespace {

Json alerts_for_page(const WholeRun& run) {
  Json alerts = Json::array();
  for (const Alert& alert : run.alerts) {
    Json stacks = Json::array();
    for (const auto& [ranks, stack] : alert.stacks) {
      const bool is_blamed = alert.where && alert.where->stack == stack;
      if (!stack.empty())
        stacks.push_back({{"ranks", name_ranks(ranks)},
                          {"where", where_json(is_blamed ? alert.where : where_in(stack, {}))}});
    }
    alerts.push_back({{"kind", name_of(alert.kind)},
                      {"at", alert.at.count()},
                      {"ended", to_value(alert.ended)},
                      {"text", alert.text},
                      {"stacks", std::move(stacks)}});
  }
  return alerts;
}

// A stretch is six numbers: its first step, their count, its start and length, and its typical and longest
// step.
Json watch_for_page(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  Json lines = Json::array(), findings = Json::array(), windows = Json::array(), history = Json::array();
  if (summary.window) lines.push_back(capitalised(watch_headline(summary)) + ".");
  for (const std::string& line : watch_lines(summary)) lines.push_back(capitalised(line) + ".");
  for (const Finding& finding : summary.window ? told_findings_of_watch(summary) : Findings())
    findings.push_back(finding.text);
  for (const WindowRow& row : run.windows)
    windows.push_back({row.index, row.span.start.count(), row.span.end.count()});
  for (const StepStretch& one : run.watch->history) {
    history.push_back({one.first, one.count, one.start.count(), one.length.count(), typical_step(one).count(),
                       one.longest.count()});
  }
  return {{"until", run.watch->until.count()},
          {"warm_up", run.steps ? run.steps->warm_up : 0},
          {"offer", summary.window ? "" : window_offer(summary)},
          {"lines", std::move(lines)},
          {"findings", std::move(findings)},
          {"windows", std::move(windows)},
          {"history", std::move(history)}};
}

}  // namespace

Json whole_run_for_page(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  return {{"change", run.change ? run.change->text : ""},
          {"alerts", alerts_for_page(run)},
          {"watch", run.watch ? watch_for_page(summary) : Json()}};
}

}  // namespace gpu_profile
