#include "core/report/page.hpp"

#include <fmt/compile.h>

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
#include "core/report/tables.hpp"
#include "core/report/text.hpp"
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

// A lane's bars are five numbers each: from the previous start, length, name, kind and count. They are one
// string with commas between them, which takes a fraction of the memory of an array.
Json excerpts_json(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts,
                   Json& names) {
  std::map<std::string, size_t> numbers;
  Json all = Json::array();
  for (const std::string& file : plan.files) {
    const auto excerpt =
        std::find_if(excerpts.begin(), excerpts.end(), [&](const Excerpt& one) { return one.file == file; });
    if (excerpt == excerpts.end()) continue;
    const auto rank = std::find_if(summary.ranks.begin(), summary.ranks.end(),
                                   [&](const RankSummary& one) { return one.process.file == file; });
    Json lanes = Json::array();
    std::vector<std::optional<size_t>> number_of(excerpt->names.size());
    for (const auto& [label, bars] : excerpt->lanes) {
      std::string flat;
      Time previous{0};
      for (const Bar& bar : bars) {
        std::optional<size_t>& name = number_of[bar.name];
        if (!name) {
          name = numbers.try_emplace(excerpt->names[bar.name], names.size()).first->second;
          if (*name == names.size()) names.push_back(excerpt->names[bar.name]);
        }
        fmt::format_to(std::back_inserter(flat), FMT_COMPILE("{},{},{},{},{},"),
                       (bar.span.start - previous).count(), bar.span.length().count(), *name,
                       static_cast<int>(bar.kind), bar.count);
        previous = bar.span.start;
      }
      if (!flat.empty()) flat.pop_back();
      // The large members come last, since an object copies the earlier ones as it grows.
      lanes.emplace_back(Json{{"label", label}})["bars"] = std::move(flat);
    }
    const Json about{
        {"row", rank - summary.ranks.begin()}, {"whole", excerpt->is_whole}, {"merged", excerpt->is_merged}};
    all.emplace_back(about)["lanes"] = std::move(lanes);
  }
  return all;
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

Json page_data(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts) {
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
  Json& stretches = data["stretches"] = Json::array();
  for (const auto& [name, span] : plan.stretches)
    stretches.push_back({{"name", name}, {"start", span.start.count()}, {"end", span.end.count()}});
  Json names = Json::array();
  Json lanes = excerpts_json(summary, plan, excerpts, names);
  data["names"] = std::move(names);
  make_printable(data);
  data["charts"] = charts_data(summary);
  data["excerpts"] = std::move(lanes);
  return data;
}

}  // namespace

std::string report_page(const Summary& summary, const ExcerptPlan& plan,
                        const std::vector<Excerpt>& excerpts) {
  return page_with(page_template, page_data(summary, plan, excerpts));
}

}  // namespace gpu_profile
