#include "core/report/page.hpp"

#include "core/analysis/efficiency/class_times.hpp"
#include "core/analysis/memory/pass.hpp"
#include "core/analysis/passes.hpp"
#include "core/analysis/problems/pass.hpp"
#include "core/report/charts/charts.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/json.hpp"
#include "core/report/overview.hpp"
#include "core/report/page_file.hpp"
#include "core/report/run.hpp"
#include "core/report/source_lines.hpp"
#include "core/report/tables.hpp"
#include "core/report/text.hpp"
#include "core/report/timeline/timeline_json.hpp"
#include "core/report/watch_page.hpp"
#include "core/report/watch_tables.hpp"
#include "core/report/watch_text.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view page_template =
#include "report-page.inc"
    ;

// The fields of each rank that the page's drawings use, as one array for each field.
Json rank_fields(const Table& ranks) {
  constexpr std::array wanted{"rank",          "attempt",    "host",    "kernels",
                              "work_start_ns", "work_ns",    "span_ns", "compute_ns",
                              "comm_ns",       "overlap_ns", "wait_ns", "transfer_ns",
                              "copy_ns",       "idle_ns",    "dropped", "overhead_ns"};
  Json fields = Json::object();
  for (const Column& column : ranks.columns) {
    if (std::find(wanted.begin(), wanted.end(), column.field) != wanted.end())
      fields[column.field] = column.values;
  }
  return fields;
}

void add_page_tables(Json& data, const Summary& summary) {
  Tables tables = is_watch_alone(summary) ? Tables() : job_tables(summary);
  put_first(tables, {"range_counters"});
  for (Table& table : watch_tables(summary)) tables.push_back(std::move(table));
  tables.push_back(windows_table(whole_run_of(summary)));
  tables.push_back(run_table(summary.run));
  tables.push_back(placement_table(summary));
  tables.push_back(clocks_table(summary));
  tables.push_back(steady_ranks_table(summary));
  Json fields = rank_fields(tables.back());
  if (is_watch_alone(summary)) tables.pop_back();
  Json described = Json::array();
  for (const Table& table : tables) {
    if (table.page) described.push_back(table_for_page(table, fields));
  }
  data["ranks"] = std::move(fields);
  data["tables"] = std::move(described);
}

Json lines_about(const Program& program, const RankGroup& ranks) {
  Json lines = Json::array();
  for (const std::string& line : phase_lines(program, ranks)) lines.push_back(capitalised(line) + ".");
  for (const std::string& line : {classes_line(ranks), memory_line(ranks)}) {
    if (!line.empty()) lines.push_back(capitalised(line) + ".");
  }
  if (const std::string why = no_steps_sentence(program); !why.empty()) lines.push_back(why);
  return lines;
}

void add_overview(Json& data, const Summary& summary) {
  data["longest_program"] = summary.longest_program;
  data["scope"] = summary.scope();
  data["overview"] = lines_about(summary, summary.main_ranks());
  data["evidence"] = summary.steps ? evidence_text(*summary.steps) : "";
  data["no_findings"] = summary.findings.empty() ? no_findings_text(summary) : "";
  data["least_saving"] = least_saving.value / 100;
  data["outlook"] = outlook_sentence(summary);
  Json programs = Json::array();
  for (size_t index = 0; const RankGroup& ranks : summary.ranks_by_program()) {
    const Program& program = summary.programs[index++];
    if (summary.programs.size() == 1 || programs.size() == most_page_rows) break;
    Json lines = lines_about(program, ranks);
    if (!shares_line(ranks).empty()) lines.push_back(capitalised(shares_line(ranks)) + ".");
    for (const Finding& finding : program.findings) lines.push_back(told_with_saving(finding, program));
    programs.push_back({{"command", command_of(ranks)}, {"lines", std::move(lines)}});
  }
  data["programs"] = std::move(programs);
}

Json page_data(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts,
               bool has_source) {
  constexpr size_t room_for_members = 40;  // an object copies its members whenever it grows
  Json data = summary_members(summary);
  data.get_ref<Json::object_t&>().reserve(room_for_members);
  data["headline"] = is_watch_alone(summary) ? capitalised(watch_headline(summary)) : headline(summary);
  data["whole_run"] = whole_run_for_page(summary);
  const Breakdown parts = steady_breakdown(summary.main_ranks());
  add_overview(data, summary);
  add_page_tables(data, summary);
  for (size_t index = 0; index < summary.problems.size(); ++index)
    data["problems"][index]["advice"] = !leaves_profile_incomplete(summary.problems[index]);
  for (const TimePart& part : parts) data["parts"].push_back(part.time.count());
  make_printable(data);
  data["charts"] = charts_data(summary);
  data["sources"] = has_source ? source_lines_json(summary, excerpts) : Json::object();
  data["timeline"] = timeline_json(summary, plan, excerpts);
  return data;
}

}  // namespace

std::string report_page(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts,
                        bool has_source) {
  return page_with(page_template, page_data(summary, plan, excerpts, has_source));
}

}  // namespace gpu_profile
