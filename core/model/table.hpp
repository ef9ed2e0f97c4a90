// A table of a report, described once: its columns with their units, and its rows in order. The text
// reports, the JSON documents and the page all render this.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

using Json = nlohmann::ordered_json;

// How a value is worded for people. The page's script knows each by the name that report/tables.cpp gives it.
enum class Unit : uint8_t {
  text,
  id,  // a number that is a name, and is written without commas
  count,
  real,
  time,       // in nanoseconds
  long_time,  // the same, for what may be hours
  bytes,
  bytes_per_second,
  share,    // from 0 to 1
  percent,  // from 0 to 100
  hertz,
  watt,
  celsius,
  range_path,  // the page indents it while the rows are in order
  rank,        // the page adds the attempt
  time_parts,  // the page draws the rank's bar
  folder,      // of other reports, to whose page the page links
};

// "?" for null, which stands for what is not known.
std::string format_value(const Json& value, Unit unit);

template <class Value>
Json to_value(const Value& value) {
  return Json(value);
}
inline Json to_value(Time time) {
  return time.count();
}
template <class Value>
Json to_value(const std::optional<Value>& value) {
  return value ? to_value(*value) : Json();
}
inline Json null_if_empty(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

// What a column is called in the text reports and on the page. It is left out of one that has no name for it.
struct Heading {
  Heading() = default;
  // For both. The page capitalises it.
  Heading(const char* words);
  Heading(const Heading&);
  Heading& operator=(const Heading&);
  ~Heading();
  Heading(std::optional<std::string> in_text, std::optional<std::string> on_page)
      : text(std::move(in_text)), page(std::move(on_page)) {}

  static Heading in_text(std::string words) { return {std::move(words), std::nullopt}; }
  static Heading on_page(std::string words) { return {std::nullopt, std::move(words)}; }

  std::optional<std::string> text, page;
};

extern const Heading no_heading;

struct Column {
  std::string field;  // its name in JSON; empty if it is only for people
  Heading heading;
  Unit unit = Unit::text;
  std::vector<Json> values{};        // by row
  std::vector<Json> shown{};         // what people see instead, such as the mean of a sum; or empty
  std::vector<std::string> texts{};  // what the text reports print instead; or empty
  bool is_optional = false;          // JSON leaves out its nulls

  [[nodiscard]] const Json& shown_at(size_t row) const { return (shown.empty() ? values : shown)[row]; }
};

// What the text reports and the page each choose of a table.
struct TableView {
  std::string title;  // on the page, a sentence above the table
  size_t most_rows = SIZE_MAX;
  std::string if_cut{};              // follows the title; its two {} are the rows shown, and all rows
  std::vector<std::string> order{};  // the headings of the columns, if not all are shown as they come
};

struct TextView : TableView {
  std::string lead{};       // a paragraph below the title
  std::string footnotes{};  // whole lines below the rows
  std::string afterword{};  // a paragraph of its own after that, which is printed also if there are no rows
};

struct PageView : TableView {
  std::string section;     // the id of the page's section, which is made if the page has none
  std::string heading{};   // of such a new section
  std::string rows_are{};  // as in "15 of 80 kernels", if that is not the table's name
  std::string if_empty{};  // a sentence in place of a table with no rows
  size_t rows_at_first = 15;
  bool is_by_rank = false;  // its rows are Summary::ranks, and those of a finding are marked
};

// A page stays small and quick with this many rows in each table.
inline constexpr size_t most_page_rows = 500;

// NOLINTNEXTLINE(bugprone-exception-escape): clang-tidy 14 takes a Json's move for one that throws
struct Table {
  std::string name;  // in JSON
  size_t rows = 0;
  std::vector<Column> columns{};
  std::vector<Time> weights{};  // by row, if a view that cannot show all keeps the heaviest and not the first

  // Where it appears.
  bool in_json = false;
  std::optional<TextView> text{};
  std::optional<PageView> page{};

  bool is_known = true;  // else it is null in JSON
  Json fields_before{};  // of the JSON document, beside the table

  // Adds a field whose values are the rows of `inner` as objects, less the fields that name them.
  void nest(std::string_view field, Table inner, std::initializer_list<std::string_view> naming);

  // In order.
  [[nodiscard]] std::vector<size_t> rows_in(const TableView& view) const;

 protected:
  // Calls a function of a row's number. Unlike std::function, it costs next to nothing to compile for each of
  // the many columns.
  template <class Result>
  struct ByRow {
    template <class Function>
    explicit ByRow(const Function& function)
        : function_(&function), call_([](const void* target, size_t row) {
            return Result((*static_cast<const Function*>(target))(row));
          }) {}
    Result operator()(size_t row) const { return call_(function_, row); }

   private:
    const void* function_;
    Result (*call_)(const void*, size_t);
  };

  void add_column(std::string_view field, const Heading& heading, Unit unit, ByRow<Json> value);
  void set_shown(ByRow<Json> value);
  void set_texts(ByRow<std::string> words);
};

using Tables = std::vector<Table>;

// Describes a table whose rows are `Row`s, one column at a time. Each `getter` is a member of the row, or a
// function of it.
template <class Row>
class TableOf : public Table {
 public:
  // `source` has to outlive the description of the columns.
  TableOf(std::string table_name, std::span<const Row> source)
      : Table{std::move(table_name), source.size()}, source_(source) {}

  TableOf& column(std::string_view field, const Heading& heading, Unit unit, const auto& getter) {
    add_column(field, heading, unit,
               ByRow<Json>([&](size_t row) { return to_value(std::invoke(getter, source_[row])); }));
    return *this;
  }
  // A column of JSON alone.
  TableOf& field(std::string_view field, const auto& getter) {
    return column(field, no_heading, Unit::text, getter);
  }

  // These three change the latest column; Column says how.
  TableOf& shown_as(const auto& getter) {
    set_shown(ByRow<Json>([&](size_t row) { return to_value(std::invoke(getter, source_[row])); }));
    return *this;
  }
  TableOf& in_text_as(const auto& getter) {
    set_texts(ByRow<std::string>([&](size_t row) { return std::invoke(getter, source_[row]); }));
    return *this;
  }
  TableOf& optional() {
    columns.back().is_optional = true;
    return *this;
  }

  TableOf& weigh_by(const auto& getter) {
    for (const Row& row : source_) weights.push_back(std::invoke(getter, row));
    return *this;
  }

 private:
  std::span<const Row> source_;
};

template <class Row>
TableOf(std::string, const std::vector<Row>&) -> TableOf<Row>;

}  // namespace gpu_profile
