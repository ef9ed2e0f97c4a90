#include "core/export/csv/report_tables.hpp"

#include <set>

#include "core/analysis/passes.hpp"
#include "core/analysis/watch/whole_run.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/json.hpp"
#include "core/report/run.hpp"
#include "core/report/watch_json.hpp"
#include "core/report/watch_tables.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile::exporting {
namespace {

// `example` is an object whose members are the first columns, so that a table with no rows has some.
Table table_of_objects(const std::string& name, const Json& objects, const Json& example) {
  Table table{.name = name, .rows = objects.size(), .in_json = true, .is_known = !objects.is_null()};
  const auto add_columns = [&](const Json& object) {
    for (const auto& member : object.items()) {
      if (std::ranges::find(table.columns, member.key(), &Column::field) == table.columns.end())
        table.columns.push_back({member.key(), no_heading});
    }
  };
  add_columns(example);
  for (const Json& object : objects) add_columns(object);
  for (Column& column : table.columns) {
    for (const Json& object : objects) column.values.push_back(object.value(column.field, Json()));
  }
  return table;
}

// One row of each of the lists that a good job leaves empty.
const Json& example_rows() {
  static const Json examples = [] {
    Summary summary;
    summary.findings.emplace_back();
    summary.hints.emplace_back();
    summary.problems.emplace_back();
    Json members = summary_members(summary);
    members["alerts"] = alerts_json({Alert()});
    members["steps.outliers"] = Json::array({{{"step", 0}, {"length_ns", 0}}});
    return members;
  }();
  return examples;
}

void add_lists_of_objects(const Json& document, const std::string& prefix, Tables& tables) {
  for (const auto& member : document.items()) {
    const std::string name = prefix + member.key();
    const Json &value = member.value(), examples = example_rows().value(name, Json());
    const bool has_example = examples.is_array() && !examples.empty();
    if (value.is_object() && prefix.empty()) add_lists_of_objects(value, name + '.', tables);
    if (has_example || (value.is_array() && !value.empty() && value[0].is_object()))
      tables.push_back(table_of_objects(name, value, has_example ? examples[0] : Json::object()));
  }
}

// The earlier of two that are equally named is kept, once those of JSON have been put first.
Tables one_of_each_name(Tables tables) {
  std::stable_partition(tables.begin(), tables.end(), [](const Table& table) { return table.in_json; });
  std::set<std::string> names{""};
  std::erase_if(
      tables, [&](const Table& table) { return table.columns.empty() || !names.insert(table.name).second; });
  return tables;
}

void add_renamed(Table table, std::string name, Tables& tables) {
  tables.emplace_back(std::move(table)).name = std::move(name);
}

}  // namespace

Tables all_job_tables(const Summary& summary) {
  Tables tables = job_tables(summary);
  tables.push_back(ranks_table(summary.ranks));
  add_lists_of_objects(Json::parse(summary_json(summary)), "", tables);
  add_renamed(steady_ranks_table(summary), "steady_ranks", tables);
  for (const Table& table : watch_tables(summary)) add_renamed(table, "watch." + table.name, tables);
  tables.push_back(windows_table(whole_run_of(summary)));
  tables.push_back(run_table(summary.run));
  tables.push_back(placement_table(summary));
  return one_of_each_name(std::move(tables));
}

Tables all_rank_tables(const RankReport& report, const Program& program,
                       const std::optional<Window>& window) {
  Tables tables = rank_tables(report, program);
  Json members = Json::parse(rank_json(report, {}, window));
  for (const Table& table : tables) {
    if (table.in_json && !table.fields_before.is_null()) members.update(table.fields_before);
  }
  add_lists_of_objects(members, "", tables);
  return one_of_each_name(std::move(tables));
}

}  // namespace gpu_profile::exporting
