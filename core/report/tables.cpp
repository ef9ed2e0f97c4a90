#include "core/report/tables.hpp"

#include <fmt/core.h>

#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

using HeadingInView = std::optional<std::string> Heading::*;

std::vector<const Column*> columns_in(const Table& table, const TableView& view, HeadingInView heading) {
  std::vector<const Column*> columns;
  for (const Column& column : table.columns) {
    if (view.order.empty() && column.heading.*heading) columns.push_back(&column);
  }
  for (const std::string& wanted : view.order) {
    for (const Column& column : table.columns) {
      if (column.heading.*heading == wanted) columns.push_back(&column);
    }
  }
  return columns;
}

std::string title_of(const Table& table, const TableView& view, size_t shown_rows) {
  return view.title +
         (shown_rows < table.rows ? fmt::format(fmt::runtime(view.if_cut), shown_rows, table.rows) : "");
}

std::string rows_text(const Table& table, const TextView& view) {
  const std::vector<const Column*> columns = columns_in(table, view, &Heading::text);
  std::vector<std::string> headings;
  for (const Column* column : columns) {
    const bool is_words =
        column->unit == Unit::text || column->unit == Unit::range_path || column->unit == Unit::folder;
    headings.push_back((is_words ? "<" : "") + column->heading.text.value_or(""));
  }
  TextGrid grid(std::move(headings));
  const std::vector<size_t> rows = table.rows_in(view);
  for (const size_t row : rows) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const Column* column : columns)
      cells.push_back(column->texts.empty() ? format_value(column->shown_at(row), column->unit)
                                            : column->texts[row]);
    grid.add(std::move(cells));
  }
  return (view.title.empty() ? "" : "\n" + title_of(table, view, rows.size()) + "\n") +
         (view.lead.empty() ? "" : paragraph("  ", view.lead)) + grid.text() + view.footnotes;
}

// page/base/described_table.ts has the same names.
const char* unit_name(Unit unit) {
  switch (unit) {
    case Unit::text: return "text";
    case Unit::id: return "id";
    case Unit::count: return "count";
    case Unit::real: return "real";
    case Unit::time: return "time";
    case Unit::long_time: return "long_time";
    case Unit::folder: return "folder";
    case Unit::bytes: return "bytes";
    case Unit::bytes_per_second: return "bytes_per_second";
    case Unit::share: return "share";
    case Unit::percent: return "percent";
    case Unit::hertz: return "hertz";
    case Unit::watt: return "watt";
    case Unit::celsius: return "celsius";
    case Unit::range_path: return "range_path";
    case Unit::rank: return "rank";
    case Unit::time_parts: break;
  }
  return "time_parts";
}

}  // namespace

void put_first(Tables& tables, std::initializer_list<std::string_view> names) {
  auto rest = tables.begin();
  for (const std::string_view name : names)
    rest = std::stable_partition(rest, tables.end(), [&](const Table& table) { return table.name == name; });
}

std::string table_text(const Table& table) {
  if (!table.text) return "";
  const TextView& view = *table.text;
  return (table.rows > 0 || !view.lead.empty() ? rows_text(table, view) : "") +
         (view.afterword.empty() ? "" : "\n" + paragraph("", view.afterword));
}

std::string tables_text(const Tables& tables) {
  std::string text;
  for (const Table& table : tables) text += table_text(table);
  return text;
}

Json table_json(Table table) {
  if (!table.is_known) return {};
  std::erase_if(table.columns, [](const Column& column) { return column.field.empty(); });
  Json objects = Json::array();
  for (size_t row = 0; row < table.rows; ++row) {
    // With room for all its members, since an object copies them whenever it grows.
    auto& members = objects.emplace_back(Json::object()).get_ref<Json::object_t&>();
    members.reserve(table.columns.size());
    for (Column& column : table.columns) {
      if (!column.is_optional || !column.values[row].is_null())
        members.emplace_back(column.field, std::move(column.values[row]));
    }
  }
  return objects;
}

void add_tables_json(Json& document, Tables tables) {
  for (Table& table : tables) {
    if (!table.in_json) continue;
    if (!table.fields_before.is_null()) document.update(table.fields_before);
    Json& member = document[table.name];
    member = table_json(std::move(table));
  }
}

Json table_for_page(const Table& table, const Json& rank_fields) {
  const PageView& view = table.page.value();
  const std::vector<size_t> rows = table.rows_in(view);
  Json columns = Json::array();
  for (const Column* column : columns_in(table, view, &Heading::page)) {
    Json& entry = columns.emplace_back(
        Json{{"title", column->heading.page.value_or("")}, {"unit", unit_name(column->unit)}});
    if (view.is_by_rank && rank_fields.contains(column->field)) {
      entry["field"] = column->field;
      continue;
    }
    Json& values = entry["values"] = Json::array();
    for (const size_t row : rows) values.push_back(column->shown_at(row));
  }
  const bool says_why_empty = rows.empty() && !view.if_empty.empty();
  Json data{{"section", view.section},
            {"heading", view.heading},
            {"name", view.rows_are.empty() ? table.name : view.rows_are},
            {"note", says_why_empty ? view.if_empty : title_of(table, view, rows.size())},
            {"rows", says_why_empty ? Json() : Json(rows.size())},
            {"first", view.rows_at_first},
            {"by_rank", view.is_by_rank}};
  data["columns"] = std::move(columns);
  return data;
}

}  // namespace gpu_profile
