#include "core/report/window_rows.hpp"

#include "core/report/json.hpp"
#include "core/report/overview.hpp"
#include "core/report/tables.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_windows_in_text = 50;
// Of a finding's text: what a row keeps, and what a line of the text has room for.
constexpr size_t longest_finding_in_row = 400, longest_finding_in_line = 70;
constexpr size_t most_bytes_of_row = 8192;

Json shares_of_row(const WindowRow& row) {
  Json shares;
  for (const TimePart& part : breakdown({})) {
    if (const auto found = row.shares.find(part.field); found != row.shares.end())
      shares[part.field] = found->second;
  }
  return shares;
}

Table rows_of_windows(std::span<const WindowRow> rows) {
  using Row = const WindowRow&;
  TableOf table("windows", rows);
  table.column("index", "window", Unit::id, &WindowRow::index);
  table.column("start_ns", "at", Unit::long_time, [](Row row) { return row.span.start; });
  table.field("stop_ns", [](Row row) { return row.span.end; });
  table.column("", "length", Unit::long_time, [](Row row) { return row.span.length(); });
  table.column("opened_by", "opened by", Unit::text, [](Row row) { return null_if_empty(row.opened_by); });
  table.column("steps", "steps", Unit::count, &WindowRow::steps);
  table.column("mean_step_ns", "mean", Unit::time, &WindowRow::mean_step);
  table.column("median_step_ns", "median", Unit::time, &WindowRow::median_step);
  table.field("shares", shares_of_row);
  for (const TimePart& part : breakdown({})) {
    const auto share = [&](Row row) {
      return row.shares.contains(part.field) ? row.shares.at(part.field) : 0;
    };
    if (part.rare && std::none_of(rows.begin(), rows.end(), [&](Row row) { return share(row) > 0; }))
      continue;
    table.column("", part.heading, Unit::share,
                 [&](Row row) { return row.shares.empty() ? Json() : Json(share(row)); });
  }
  table.column("path", "report", Unit::folder, [](Row row) { return null_if_empty(row.folder); });
  table
      .column("finding", "first finding", Unit::text,
              [](Row row) {
                return row.finding_kind.empty()
                           ? Json()
                           : Json{{"kind", row.finding_kind}, {"text", row.finding_text}};
              })
      .shown_as(&WindowRow::finding_text)
      .in_text_as([](Row row) { return abridged(row.finding_text, longest_finding_in_line); });
  table.weigh_by([](Row row) { return Time(row.index); });
  return table;
}

}  // namespace

WindowRow window_row(const Summary& summary) {
  const Window window = summary.window.value_or(Window());
  WindowRow row{window.index, window.span};
  if (summary.steps) {
    row.steps = summary.steps->count;
    row.mean_step = summary.steps->mean;
    row.median_step = summary.steps->median;
  }
  const Breakdown parts = steady_breakdown(summary.main_ranks());
  for (const TimePart& part : parts) {
    if (sum_of(parts) > Time(0)) row.shares[part.field] = ratio(part.time, sum_of(parts));
  }
  if (!summary.findings.empty()) {
    row.finding_kind = summary.findings[0].kind;
    row.finding_text = abridged(told_with_saving(summary.findings[0], summary), longest_finding_in_row);
  }
  return row;
}

std::string window_row_text(const WindowRow& row) {
  Json members = std::move(table_json(rows_of_windows({&row, 1}))[0]);
  members.erase("path");
  return json_text(std::move(members));
}

std::optional<WindowRow> parse_window_row(const std::string& text) {
  if (text.size() > most_bytes_of_row) return std::nullopt;
  try {
    const Json json = Json::parse(text);
    const auto has = [&](const char* name) { return !json.at(name).is_null(); };
    const auto whole = [&](const char* name) {
      return json.at(name).is_number_integer() ? json.at(name).get<int64_t>() : 0;
    };
    WindowRow row{static_cast<uint32_t>(whole("index")), {Time(whole("start_ns")), Time(whole("stop_ns"))}};
    if (has("opened_by")) row.opened_by = json.at("opened_by");
    if (has("steps")) {
      row.steps = whole("steps");
      row.mean_step = Time(whole("mean_step_ns"));
      row.median_step = Time(whole("median_step_ns"));
    }
    if (has("shares")) row.shares = json.at("shares");
    if (has("finding")) {
      row.finding_kind = json.at("finding").at("kind");
      row.finding_text = json.at("finding").at("text");
    }
    return row;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Table windows_table(const WholeRun& run) {
  Table table = rows_of_windows(run.windows);
  // A report's only window is what all the rest of it is about.
  if (run.windows.size() < (run.watch ? 1 : 2)) return table;
  constexpr const char* if_cut = " (the latest {} of {})";
  table.text = {{.title = "Windows", .most_rows = most_windows_in_text, .if_cut = if_cut}};
  table.page = {{.title = "Each window has a page of its own, and this page has the details of the latest",
                 .most_rows = most_page_rows,
                 .if_cut = if_cut},
                "windows",
                "Windows"};
  return table;
}

}  // namespace gpu_profile
