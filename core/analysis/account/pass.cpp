#include "core/analysis/account/pass.hpp"

#include "core/analysis/account/step_table.hpp"

namespace gpu_profile {
namespace {

// The passes charge different moments. What they have estimated from different steps, or from different
// ranks, may still overlap a little, and the lesser finding then gives way.
void close_account(const Judged& judged, Findings& findings) {
  const Program& program = judged.program;
  Time left{0};
  for (const RankSummary* rank : judged.ranks) left = std::max(left, rank->steady.total());
  if (program.steps) left = program.steps->mean;
  sort_by_cost(findings);
  for (Finding& finding : findings) {
    // An idle GPU is beside those whose time this is.
    if (finding.kind == "idle-gpu") continue;
    const std::optional<Time>& cost = program.steps ? finding.cost_per_step : finding.cost_total;
    if (cost > left) reduce_cost(finding, ratio(left, cost.value_or(left)));
    left = std::max(left - cost.value_or(Time(0)), Time(0));
  }
  sort_by_cost(findings);
}

Table phases_table(const Program& program) {
  TableOf table("phases", program.phases);
  table.column("kind", Heading::on_page("Phase"), Unit::text,
               [](const Phase& phase) { return Json(phase_name(phase.kind)); });
  table.column("start_ns", Heading::on_page("From"), Unit::time,
               [](const Phase& phase) { return phase.span.start; });
  table.field("stop_ns", [](const Phase& phase) { return phase.span.end; });
  table.column("", Heading::on_page("Length"), Unit::time,
               [](const Phase& phase) { return phase.span.length(); });
  table.column("steps", Heading::on_page("Steps"), Unit::count, &Phase::steps);
  table.in_json = true;
  table.page = {
      {"In the order of time, from the launch. \"Other\" is GPU work that is no step, such as evaluation.",
       most_page_rows, " These are the first {} of {}."},
      "phases",
      "Phases",
      "phases",
      "The window has no GPU work."};
  return table;
}

void add_rank_account(const RankReport& report, const Program& program, Tables& tables) {
  tables.push_back(step_table(program, {&report.summary}));
}

void add_job_account(const Summary& summary, Tables& tables) {
  tables.push_back(phases_table(summary));
  tables.push_back(step_table(summary, summary.main_ranks()));
}

}  // namespace

const Pass account_pass{.judge = close_account,
                        .judges_rank_alone = true,
                        .add_rank_tables = add_rank_account,
                        .add_job_tables = add_job_account};

}  // namespace gpu_profile
