#include "core/analysis/counters/tables.hpp"

#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

bool stayed_zero(const CounterValue& counter) {
  return counter.adds_up && counter.total == 0;
}

void add_counter_column(TableOf<CounterRow>& table, const CounterValue& counter) {
  const std::string heading = counter_heading(counter.name);
  table.column("", {heading, heading}, unit_of(counter), [&](const CounterRow& row) {
    const CounterValue* value = row.counters->find(counter.name);
    return value == nullptr ? Json() : Json(row.counters->for_one_call(*value));
  });
}

void add_caution_column(TableOf<CounterRow>& table) {
  const auto cautions = [](bool in_brief) {
    return [in_brief](const CounterRow& row) {
      const CounterValues& counters = *row.counters;
      std::vector<std::string> notes;
      if (counters.is_too_short()) notes.emplace_back(in_brief ? "short" : "shorter than two samples");
      if (counters.is_shared()) notes.emplace_back(in_brief ? "shared" : "shared with other work");
      if (counters.is_partial())
        notes.push_back((in_brief ? "only " : "") + format_share(counters.sampled, counters.gpu) +
                        " sampled");
      if (counters.sampled == Time(0)) notes.emplace_back("not sampled");
      return join(notes, ", ");
    };
  };
  table.column("", {"", "Caution"}, Unit::text, cautions(false)).in_text_as(cautions(true));
}

}  // namespace

std::string counter_heading(std::string name) {
  for (const auto& [metric, heading] : recording::default_metrics) {
    if (metric == name) return std::string(heading);
  }
  if (!recording::is_hardware_metric(name)) std::replace(name.begin(), name.end(), '_', ' ');
  return name;
}

Json counters_json(const CounterValues& counters) {
  if (counters.values.empty()) return {};
  Json values = Json::object();
  for (const CounterValue& value : counters.values) values[value.name] = value.value();
  return {{"values", values},
          {"calls", counters.calls},
          {"gpu_ns", counters.gpu.count()},
          {"sampled_ns", counters.sampled.count()},
          {"too_short", counters.is_too_short()},
          {"shared", counters.is_shared()}};
}

Unit unit_of(const CounterValue& counter) {
  static const std::map<std::string, Unit> units{
      {"percent", Unit::percent}, {"byte", Unit::bytes},  {"byte/second", Unit::bytes_per_second},
      {"nanosecond", Unit::time}, {"hertz", Unit::hertz}, {"watt", Unit::watt},
      {"celsius", Unit::celsius}};
  const auto found = units.find(counter.unit);
  return found == units.end() ? Unit::real : found->second;
}

CounterValues counters_of_job(const Summary& summary) {
  CounterValues all;
  for (const RankSummary& rank : summary.ranks) all += rank.get<CounterValues>();
  return all;
}

Table counters_in_text(std::string name, std::string title, std::string label_heading,
                       std::vector<CounterRow> rows) {
  CounterValues all;
  for (const CounterRow& row : rows) all += *row.counters;
  // One of the default set that stayed at zero is not worth its width; one that the user asked for is.
  std::erase_if(all.values, [](const CounterValue& counter) {
    return !recording::is_hardware_metric(counter.name) ||
           (stayed_zero(counter) && counter_heading(counter.name) != counter.name);
  });
  if (all.values.empty()) rows.clear();

  TableOf table(std::move(name), rows);
  table.column("", Heading::in_text(std::move(label_heading)), Unit::text, &CounterRow::label);
  table.column("", "GPU", Unit::time, [](const CounterRow& row) {
    return row.counters->calls > 0 ? scaled(row.counters->gpu, 1 / row.counters->calls) : row.counters->gpu;
  });
  for (const CounterValue& counter : all.values) add_counter_column(table, counter);
  add_caution_column(table);
  table.text = {{std::move(title)}};
  if (std::any_of(rows.begin(), rows.end(),
                  [](const CounterRow& row) { return row.counters->is_too_short(); }))
    table.text->footnotes =
        "  short: its work lasts less than two samples; see --gpu-profile-counter-period\n";
  if (std::any_of(rows.begin(), rows.end(), [](const CounterRow& row) { return row.counters->is_shared(); }))
    table.text->footnotes +=
        "  shared: other work ran on the GPU in the same samples, and is in these values\n";
  return table;
}

Table counters_on_page(std::string name, std::string rows_are, std::string note, Column label,
                       const std::vector<CounterRow>& rows, const CounterValues& of_job, bool of_gauges) {
  constexpr size_t rows_at_first = 12;  // the section has several tables
  TableOf table(std::move(name), rows);
  for (const CounterRow& row : rows) label.values.push_back(row.label);
  table.columns.push_back(std::move(label));
  for (const CounterValue& counter : of_job.values) {
    if (recording::is_hardware_metric(counter.name) != of_gauges && !stayed_zero(counter))
      add_counter_column(table, counter);
  }
  if (table.columns.size() == 1 || rows.empty()) return {};
  if (!of_gauges) add_caution_column(table);
  table.weigh_by([](const CounterRow& row) { return row.counters->gpu; });
  table.page = {{std::move(note), most_page_rows}, "counters"};
  table.page->rows_are = std::move(rows_are);
  table.page->rows_at_first = rows_at_first;
  return table;
}

}  // namespace gpu_profile
