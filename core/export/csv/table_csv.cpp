#include "core/export/csv/table_csv.hpp"

#include "core/export/csv/csv_field.hpp"

namespace gpu_profile::exporting {
namespace {

std::string_view ending_of(Unit unit) {
  switch (unit) {
    case Unit::time:
    case Unit::long_time: return "_ns";
    case Unit::bytes: return "_bytes";
    case Unit::bytes_per_second: return "_bytes_per_s";
    case Unit::percent: return "_percent";
    case Unit::hertz: return "_hz";
    case Unit::watt: return "_watt";
    case Unit::celsius: return "_celsius";
    default: return "";
  }
}

std::string heading_of(const Column& column) {
  return column.heading.page.value_or(column.heading.text.value_or(""));
}

// One that JSON lacks is named like those that it has: "Peak allocated" is "peak_allocated_bytes".
std::string name_of_column(const Column& column) {
  if (!column.field.empty()) return column.field;
  std::string name;
  for (const char letter : lower_case(heading_of(column))) {
    const bool is_kept = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    if (is_kept || (!name.empty() && name.back() != '_')) name += is_kept ? letter : '_';
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) name = "name";
  const std::string_view ending = ending_of(column.unit);
  return ending.empty() || ('_' + name).ends_with(ending) ? name : name.append(ending);
}

std::string cell_of(const Json& value) {
  if (value.is_null() || (value.is_number_float() && !std::isfinite(value.get<double>()))) return {};
  if (value.is_string()) return csv_field(value.get_ref<const std::string&>());
  const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  return value.is_array() ? csv_field(text) : text;
}

void add_cells(std::string name, const std::vector<const Json*>& values, TableCells& table) {
  static const Json none;
  std::vector<std::string> members;
  for (const Json* value : values) {
    if (!value->is_object()) continue;
    for (const auto& member : value->items()) {
      if (std::ranges::find(members, member.key()) == members.end()) members.push_back(member.key());
    }
  }
  for (const std::string& member : members) {
    std::vector<const Json*> inner;
    for (const Json* value : values) inner.push_back(value->contains(member) ? &value->at(member) : &none);
    add_cells(fmt::format("{}.{}", name, member), inner, table);
  }
  if (!members.empty()) return;
  while (std::ranges::find(table.columns, name) != table.columns.end()) name += '_';
  table.columns.push_back(std::move(name));
  std::string& cells = table.cells.emplace_back();
  for (const Json* value : values) cells.append(cell_of(*value)).push_back('\n');
  cells.shrink_to_fit();
}

// An object that is null in all of one rank's rows has a column there, and its members' in other ranks.
std::vector<std::string> columns_of_all(std::span<const TableCells> tables) {
  std::vector<std::string> all;
  for (const TableCells& table : tables) {
    size_t next = 0;
    for (const std::string& name : table.columns) {
      const auto known = std::ranges::find(all, name);
      const auto place =
          known != all.end() ? known : all.insert(all.begin() + static_cast<ptrdiff_t>(next), name);
      next = static_cast<size_t>(place - all.begin()) + 1;
    }
  }
  std::vector<std::string> kept;
  std::ranges::copy_if(all, std::back_inserter(kept), [&](const std::string& name) {
    const auto has_cells = [&](const TableCells& table) {
      const auto place = static_cast<size_t>(std::ranges::find(table.columns, name) - table.columns.begin());
      return place < table.cells.size() && table.cells[place].size() > table.rows;
    };
    const auto is_member = [start = name + '.'](const std::string& other) {
      return other.starts_with(start);
    };
    return std::ranges::none_of(all, is_member) || std::ranges::any_of(tables, has_cells);
  });
  return kept;
}

}  // namespace

TableCells::TableCells(const Table& table, std::optional<Rank> rank) : rows(table.rows) {
  if (rank) {
    const Json value = number(*rank);
    add_cells("rank", std::vector(rows, &value), *this);
  }
  for (const Column& column : table.columns) {
    const std::string name = name_of_column(column);
    // A column that is only for people often shows a field in another way.
    const bool repeats_field =
        column.field.empty() && std::ranges::find(table.columns, name, &Column::field) != table.columns.end();
    const bool is_worded_share = name == "share" && std::ranges::any_of(column.values, &Json::is_string);
    // With no heading, only the first column names the rows. Others have bars, or marks for footnotes.
    const bool is_drawn =
        column.unit == Unit::time_parts ||
        (column.field.empty() && heading_of(column).empty() && &column != table.columns.data());
    if (repeats_field || is_worded_share || is_drawn) continue;
    std::vector<const Json*> values;
    for (const Json& value : column.values) values.push_back(&value);
    add_cells(name, values, *this);
  }
}

void write_tables(std::span<const TableCells> tables, Output& output) {
  const std::vector<std::string> columns = columns_of_all(tables);
  const auto end_cell = [&](size_t column) { output.write(column + 1 < columns.size() ? ',' : '\n'); };
  for (size_t column = 0; column < columns.size(); ++column) {
    output.write(csv_field(columns[column]));
    end_cell(column);
  }
  for (const TableCells& table : tables) {
    std::vector<std::string_view> left;
    for (const std::string& name : columns) {
      const auto place = static_cast<size_t>(std::ranges::find(table.columns, name) - table.columns.begin());
      left.push_back(place < table.cells.size() ? table.cells[place] : std::string_view());
    }
    for (size_t row = 0; row < table.rows; ++row) {
      for (size_t column = 0; column < columns.size(); ++column) {
        if (const size_t end = left[column].find('\n'); end != std::string_view::npos)
          output.write(std::exchange(left[column], left[column].substr(end + 1)).substr(0, end));
        end_cell(column);
      }
    }
  }
}

bool keep_rows_of(const std::vector<int>& ranks, Table& table) {
  const auto column = std::ranges::find(table.columns, "rank", name_of_column);
  if (column == table.columns.end()) return false;
  std::vector<size_t> kept;
  for (size_t row = 0; row < table.rows; ++row) {
    const Json& rank = column->values[row];
    if (rank.is_number_integer() && std::ranges::binary_search(ranks, rank.get<int>())) kept.push_back(row);
  }
  for (Column& each : table.columns) {
    std::vector<Json> values;
    for (const size_t row : kept) values.push_back(std::move(each.values[row]));
    each.values = std::move(values);
  }
  table.rows = kept.size();
  return true;
}

}  // namespace gpu_profile::exporting
