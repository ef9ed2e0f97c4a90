#include "core/report/json.hpp"

#include "core/analysis/efficiency/class_times.hpp"
#include "core/analysis/passes.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/overview.hpp"
#include "core/report/run.hpp"
#include "core/report/stack_views.hpp"
#include "core/report/tables.hpp"
#include "core/report/watch_json.hpp"
#include "core/report/watch_tables.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile {
namespace {

constexpr int json_format = 1;

Json window_json(const std::optional<Window>& window) {
  if (!window) return {};
  return {{"index", window->index},
          {"start_ns", window->span.start.count()},
          {"stop_ns", window->span.end.count()}};
}

Json steps_json(const std::optional<StepStatistics>& steps) {
  if (!steps) return {};
  Json outliers = Json::array();
  for (const auto& [step, length] : steps->outliers)
    outliers.push_back({{"step", step}, {"length_ns", length.count()}});
  return {{"count", steps->count},
          {"median_ns", steps->median.count()},
          {"source", step_source(*steps)},
          {"evidence", evidence_name(steps->evidence)},
          {"mean_ns", steps->mean.count()},
          {"min_ns", steps->min.count()},
          {"p10_ns", steps->p10.count()},
          {"p90_ns", steps->p90.count()},
          {"p99_ns", steps->p99.count()},
          {"max_ns", steps->max.count()},
          {"warm_up", steps->warm_up},
          {"warm_up_ns", steps->warm_up_time.count()},
          {"outlier_count", steps->outlier_count},
          {"outliers", outliers}};
}

// With the same fields as a window's.
Json watched_steps_json(const RunWatch& watch, const WatchedSteps& steps) {
  Json json = steps_json(step_evidence(watch));
  json.update({{"count", watch.steps},
               {"median_ns", steps.median.count()},
               {"mean_ns", steps.mean.count()},
               {"min_ns", steps.min.count()},
               {"p10_ns", to_value(steps.p10)},
               {"p90_ns", to_value(steps.p90)},
               {"p99_ns", to_value(steps.p99)},
               {"max_ns", steps.max.count()},
               {"warm_up", steps.warm_up},
               {"warm_up_ns", steps.warm_up_time.count()},
               {"outlier_count", nullptr},
               {"outliers", nullptr}});
  return json;
}

Json hung_ranks_json(const Finding& finding) {
  if (finding.kind != "hang" && finding.kind != "stall") return {};
  Json groups = Json::array();
  for (const HungRanks& group : finding.stacks) {
    groups.push_back({{"ranks", group.ranks},
                      {"state", state_json(group.standing.state)},
                      {"object", null_if_empty(group.object)},
                      {"moves", group.standing.moves},
                      {"waits", group.standing.waits},
                      {"where", where_json(group.where)}});
  }
  return groups;
}

Json blamed_gpus_json(const Finding& finding) {
  Json gpus;
  for (const auto& [rank, host, gpu] : finding.gpus) {
    gpus.push_back({{"rank", rank},
                    {"host", host},
                    {"device", gpu.ordinal},
                    {"uuid", null_if_empty(gpu.uuid)},
                    {"pci", null_if_empty(gpu.pci)}});
  }
  return gpus;
}

Json findings_json(const std::vector<Finding>& findings) {
  TableOf table("findings", findings);
  table.field("kind", &Finding::kind);
  table.field("ranks", &Finding::ranks);
  table.field("cause", [](const Finding& finding) { return null_if_empty(finding.cause); });
  table.field("reason", [](const Finding& finding) { return null_if_empty(finding.reason); });
  table.field("where", [](const Finding& finding) { return where_json(finding.where); });
  table.field("range", [](const Finding& finding) {
    return finding.range.empty() ? Json() : Json(finding.range.back());
  });
  table.field("range_path", &Finding::range);
  table.field("cost_total_ns", &Finding::cost_total);
  table.field("cost_per_step_ns", &Finding::cost_per_step);
  table.field("saving_per_step_ns", &Finding::saving_per_step);
  table.field("period_steps", &Finding::period);
  table.field("text", &Finding::text);
  table
      .field("waiting_ranks",
             [](const Finding& finding) {
               return finding.kind == "hang" || finding.kind == "stall" ? Json(finding.waiting_ranks)
                                                                        : Json();
             })
      .optional();
  table.field("runs_out_in_ns", &Finding::time_left).optional();
  table.field("gpus", blamed_gpus_json).optional();
  table.field("stacks", hung_ranks_json).optional();
  return table_json(std::move(table));
}

Json shares_json(const RankGroup& ranks) {
  const Breakdown parts = steady_breakdown(ranks);
  Json shares;
  for (const TimePart& part : parts) {
    if (sum_of(parts) > Time(0)) shares[part.field] = ratio(part.time, sum_of(parts));
  }
  return shares;
}

Json compute_shares_json(const RankGroup& ranks) {
  const ClassTimes sum = class_times_of(ranks);
  Json shares;
  for (size_t index = 0; index < work_class_count && sum.total() > Time(0); ++index) {
    const auto one = static_cast<WorkClass>(index);
    if (one != WorkClass::communication) shares[class_name(one)] = ratio(sum[one], sum.total());
  }
  return shares;
}

Json hints_json(const std::vector<Hint>& hints) {
  Json rows = Json::array();
  for (const Hint& hint : hints) rows.push_back({{"kind", hint.kind}, {"text", hint.text}});
  return rows;
}

Json no_steps_json(const Program& program) {
  constexpr std::array names{"nothing-repeats", "as-asked", "uneven", "may-be-layers"};
  return program.steps ? Json() : Json(names.at(static_cast<size_t>(program.no_steps)));
}

Json layout_json(const Layout& layout) {
  TableOf table("groups", layout.groups);
  table.field("role", [](const LayoutGroup& group) { return role_name(group.role); });
  table.field("ranks", &LayoutGroup::ranks);
  table.field("size", [](const LayoutGroup& group) { return group.size > 0 ? Json(group.size) : Json(); });
  return {{"groups", table_json(std::move(table))}, {"stages", layout.stages}};
}

Json replay_json(const Program& program) {
  if (!program.steps) return {};
  const Replay& replay = program.replay;
  const auto if_run = [&](Time time) { return replay.steps > 0 ? Json(time.count()) : Json(); };
  return {{"steps", replay.steps},
          {"ranks", replay.ranks},
          {"recorded_step_ns", if_run(replay.recorded_step)},
          {"replayed_step_ns", if_run(replay.replayed_step)},
          {"typical_step", to_value(replay.typical_step)},
          {"doubt", null_if_empty(replay.doubt)}};
}

Json programs_json(const Summary& summary) {
  Json programs = Json::array();
  for (size_t index = 0; const RankGroup& ranks : summary.ranks_by_program()) {
    const Program& program = index == summary.longest_program ? summary : summary.programs[index];
    ++index;
    if (ranks.empty()) continue;
    programs.push_back({{"command", null_if_empty(command_of(ranks))},
                        {"ranks", numbers_of(ranks)},
                        {"start_ns", program.span.start.count()},
                        {"stop_ns", program.span.end.count()},
                        {"steps", steps_json(program.steps)},
                        {"shares", shares_json(ranks)},
                        {"compute_shares", compute_shares_json(ranks)},
                        {"findings", findings_json(program.findings)},
                        {"hints", hints_json(program.hints)},
                        {"ideal_step_ns", to_value(program.replay.ideal_step)},
                        {"replay", replay_json(program)}});
  }
  return programs;
}

Json problems_json(const std::vector<Problem>& problems) {
  TableOf table("problems", problems);
  table.field("kind", &Problem::kind);
  table.field("hosts", &Problem::hosts);
  table.field("ranks", &Problem::ranks);
  table.field("text", &Problem::text);
  return table_json(std::move(table));
}

}  // namespace

std::string step_source(const StepStatistics& steps) {
  if (!steps.range.empty()) return (steps.is_framework_range ? "framework:" : "nvtx:") + steps.range;
  return steps.evidence == StepEvidence::collectives ? "collectives" : "kernels";
}

Json id_json(const std::string& id) {
  const auto number = parse_number<uint64_t>(id);
  return number ? Json(*number) : null_if_empty(id);
}

std::string json_text(Json members, Tables tables) {
  Json document{{"format", json_format}};
  // An object copies its members whenever it grows.
  document.get_ref<Json::object_t&>().reserve(1 + members.size() + tables.size());
  for (const auto& [name, value] : members.items()) document[name] = std::move(value);
  add_tables_json(document, std::move(tables));
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json summary_members(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  const Json watched =
      is_watch_alone(summary) && run.steps ? watched_steps_json(*run.watch, *run.steps) : Json();
  return {{"origin_unix_ns", summary.origin_wall.count()},
          {"job",
           {{"id", id_json(summary.job)},
            {"step", id_json(summary.step)},
            {"name", null_if_empty(summary.name)},
            {"ended_by",
             !summary.job_end ? Json() : Json(summary.job_end->by_time_limit ? "time-limit" : "sigterm")}}},
          {"run", run_json(summary.run)},
          {"complete", summary.complete},
          {"clocks", table_json(clocks_table(summary))},
          {"window", window_json(summary.window)},
          {"steps", watched.is_null() ? steps_json(summary.steps) : watched},
          {"no_steps", watched.is_null() ? no_steps_json(summary) : Json()},
          {"shares", shares_json(summary.main_ranks())},
          {"compute_shares", compute_shares_json(summary.main_ranks())},
          {"ranks", nullptr},
          {"findings", findings_json(summary.findings)},
          {"hints", hints_json(summary.hints)},
          {"ideal_step_ns", to_value(summary.replay.ideal_step)},
          {"replay", replay_json(summary)},
          {"problems", problems_json(summary.problems)}};
}

std::string summary_json(const Summary& summary) {
  Tables tables = job_tables(summary);
  put_first(tables, {"ranges", "collectives"});
  tables.push_back(ranks_table(summary.ranks));
  Json members = summary_members(summary);
  const WholeRun& run = whole_run_of(summary);
  members["alerts"] = alerts_json(run.alerts);
  members["change"] = change_json(run);
  members["windows"] = table_json(windows_table(run));
  members["layout"] = layout_json(summary.layout);
  members["programs"] = programs_json(summary);
  members["watch"] = watch_report_json(summary);
  return json_text(std::move(members), std::move(tables));
}

std::string rank_json(const RankReport& report, Tables tables, const std::optional<Window>& window) {
  Json members = std::move(table_json(ranks_table({&report.summary, 1}))[0]);
  members["window"] = window_json(window);
  members["steps"] = steps_json(report.steps);
  members["shares"] = shares_json({&report.summary});
  members["compute_shares"] = compute_shares_json({&report.summary});
  members["findings"] = report.summary.process.reduced ? Json() : findings_json(report.findings);
  put_first(tables,
            {"ranges", "collectives", "kernel_table", "counter_list", "step_counters", "kernel_counters"});
  return json_text(std::move(members), std::move(tables));
}

}  // namespace gpu_profile
