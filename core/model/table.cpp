#include "core/model/table.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"

namespace gpu_profile {

std::string format_value(const Json& value, Unit unit) {
  if (value.is_null()) return "?";
  if (value.is_string()) return value.get<std::string>();
  const auto real = value.get<double>();
  const auto whole = [&] { return value.is_number_float() ? std::llround(real) : value.get<int64_t>(); };
  switch (unit) {
    case Unit::count: return format_count(static_cast<uint64_t>(whole()));
    case Unit::real:
      return real >= 100 && real < 1e18 ? format_count(static_cast<uint64_t>(whole()))
                                        : fmt::format("{:.3g}", real);
    case Unit::time: return format_time(Time(whole()));
    case Unit::long_time: return format_long_time(Time(whole()));
    case Unit::bytes: return format_bytes(real);
    case Unit::bytes_per_second: return format_bytes(real) + "/s";
    case Unit::share: return format_percent(100 * real);
    case Unit::percent: return fmt::format("{:.0f}%", real);
    case Unit::hertz: return fmt::format("{:.0f} MHz", real / 1e6);
    case Unit::watt: return fmt::format("{:.0f} W", real);
    case Unit::celsius: return fmt::format("{:.0f} C", real);
    default: return std::to_string(whole());
  }
}

Heading::Heading(const char* words) : text(words), page(capitalised(words)) {}

// These are not inline, since each column of each table would get a copy.
Heading::Heading(const Heading&) = default;
Heading& Heading::operator=(const Heading&) = default;
Heading::~Heading() = default;

const Heading no_heading;

void Table::nest(std::string_view field, Table inner, std::initializer_list<std::string_view> naming) {
  std::erase_if(inner.columns, [&](const Column& column) {
    return column.field.empty() || std::find(naming.begin(), naming.end(), column.field) != naming.end();
  });
  add_column(field, no_heading, Unit::text, ByRow<Json>([&](size_t row) {
               Json object = Json::object();
               for (Column& column : inner.columns) {
                 if (!column.is_optional || !column.values[row].is_null())
                   object[column.field] = std::move(column.values[row]);
               }
               return object;
             }));
}

void Table::add_column(std::string_view field, const Heading& heading, Unit unit, ByRow<Json> value) {
  std::vector<Json>& values = columns.emplace_back(Column{std::string(field), heading, unit}).values;
  values.reserve(rows);
  for (size_t row = 0; row < rows; ++row) values.push_back(value(row));
}

void Table::set_shown(ByRow<Json> value) {
  columns.back().shown.reserve(rows);
  for (size_t row = 0; row < rows; ++row) columns.back().shown.push_back(value(row));
}

void Table::set_texts(ByRow<std::string> words) {
  columns.back().texts.reserve(rows);
  for (size_t row = 0; row < rows; ++row) columns.back().texts.push_back(words(row));
}

std::vector<size_t> Table::rows_in(const TableView& view) const {
  const bool keeps_heaviest = rows > view.most_rows && !weights.empty();
  Time heaviest_left_out{0};
  if (keeps_heaviest) {
    std::vector<Time> sorted = weights;
    std::sort(sorted.begin(), sorted.end(), std::greater<>());
    heaviest_left_out = sorted[view.most_rows];
  }
  std::vector<size_t> kept;
  for (size_t row = 0; row < rows && kept.size() < view.most_rows; ++row) {
    if (!keeps_heaviest || weights[row] > heaviest_left_out) kept.push_back(row);
  }
  return kept;
}

}  // namespace gpu_profile
