#include "core/report/counters.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/recording/counters.hpp"
#include "core/report/sections.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

std::string format_counter(double value, const std::string& unit) {
  if (unit == "percent") return fmt::format("{:.0f}%", value);
  if (unit == "byte") return format_bytes(value);
  if (unit == "byte/second") return format_bytes(value) + "/s";
  if (unit == "nanosecond") return format_time(Time(std::llround(value)));
  if (unit == "hertz") return fmt::format("{:.0f} MHz", value / 1e6);
  if (unit == "watt") return fmt::format("{:.0f} W", value);
  if (unit == "celsius") return fmt::format("{:.0f} C", value);
  return value >= 100 && value < 1e18 ? format_count(static_cast<uint64_t>(std::llround(value)))
                                      : fmt::format("{:.3g}", value);
}

// Those that any row has, in the order in which they come. One of the default set that stayed 0 is left out.
std::vector<std::string> counter_columns(const std::vector<CounterRow>& rows) {
  CounterValues all;
  for (const CounterRow& row : rows) all += row.counters;
  std::vector<std::string> names;
  for (const CounterValue& value : all.values) {
    const bool is_silent = value.adds_up && value.total == 0 && counter_heading(value.name) != value.name;
    if (recording::is_hardware_metric(value.name) && !is_silent) names.push_back(value.name);
  }
  return names;
}

std::string step_counter_table(const RankReport& report) {
  const std::vector<CounterValues>& steps = report.step_counters;
  CounterValues all;
  for (const CounterValues& step : steps) all += step;
  std::vector<CounterRow> rows{{"all work", report.summary.counters}};
  const std::string name = report.steps_in_counters == 1 ? "step" : counted(report.steps_in_counters, "step");
  if (!steps.empty()) rows.push_back({"the average " + name, all});
  return counter_table(fmt::format("Hardware counters, sampled every {}",
                                   format_time(report.counter_period.value_or(Time(0)))),
                       "", rows);
}

}  // namespace

std::string counter_heading(const std::string& name) {
  for (const auto& [metric, heading] : recording::default_metrics) {
    if (metric == name) return std::string(heading);
  }
  return name;
}

void add_counters_json(Json& object, const CounterValues& counters) {
  if (counters.values.empty()) return;
  Json values = Json::object();
  for (const CounterValue& value : counters.values) values[value.name] = value.value();
  object["counters"] = {{"values", values},
                        {"calls", counters.calls},
                        {"gpu_ns", counters.gpu.count()},
                        {"sampled_ns", counters.sampled.count()},
                        {"too_short", counters.is_too_short()},
                        {"shared", counters.is_shared()}};
}

Json counter_list_json(const CounterValues& counters) {
  return array_of(counters.values, [](const CounterValue& value) {
    return Json{
        {"name", value.name}, {"unit", or_null(value.unit)}, {"kind", value.adds_up ? "sum" : "mean"}};
  });
}

std::string counter_table(const std::string& title, const std::string& label_heading,
                          const std::vector<CounterRow>& rows) {
  const std::vector<std::string> names = counter_columns(rows);
  if (names.empty()) return "";
  std::vector<std::string> headings{"<" + label_heading, "GPU"};
  for (const std::string& name : names) headings.push_back(counter_heading(name));
  headings.emplace_back("<");
  TextGrid table(headings);
  bool any_short = false, any_shared = false;
  for (const auto& [label, counters] : rows) {
    std::vector<std::string> cells{
        label, format_time(counters.calls > 0 ? scaled(counters.gpu, 1 / counters.calls) : counters.gpu)},
        notes;
    for (const std::string& name : names) {
      const CounterValue* value = counters.find(name);
      cells.push_back(value == nullptr ? "?" : format_counter(counters.for_one_call(*value), value->unit));
    }
    if (counters.is_too_short()) notes.emplace_back("short");
    if (counters.is_shared()) notes.emplace_back("shared");
    if (counters.is_partial())
      notes.push_back("only " + format_share(counters.sampled, counters.gpu) + " sampled");
    if (counters.sampled == Time(0)) notes.emplace_back("not sampled");
    cells.push_back(join(notes, ", "));
    table.add(cells);
    any_short |= counters.is_too_short();
    any_shared |= counters.is_shared();
  }
  return "\n" + title + "\n" + table.text() +
         (any_short ? "  short: its work lasts less than two samples; see --gpu-profile-counter-period\n"
                    : "") +
         (any_shared ? "  shared: other work ran on the GPU in the same samples, and is in these values\n"
                     : "");
}

std::string range_counter_table(const std::string& title, const std::vector<RangeRow>& ranges, size_t most) {
  std::vector<CounterRow> rows;
  for (const RangeRow& range : ranges) {
    if (range.path.empty() || range.counters.gpu == Time(0) || rows.size() == most) continue;
    rows.push_back(
        {std::string(2 * (range.path.size() - 1), ' ') + abridged(range.path.back(), 48), range.counters});
  }
  return counter_table(title, "range", rows);
}

std::string gauges_paragraph(const CounterValues& counters) {
  std::vector<std::string> parts;
  for (const CounterValue& value : counters.values) {
    if (recording::is_hardware_metric(value.name) || value.name == recording::gauge::processes ||
        value.total == 0)
      continue;
    std::string name = value.name;
    std::replace(name.begin(), name.end(), '_', ' ');
    parts.push_back(name + " " + format_counter(value.value(), value.unit));
  }
  return parts.empty() ? ""
                       : "\n" + paragraph("", "On average while the GPU worked: " + join(parts, ", ") + ".");
}

std::string counters_section(const RankReport& report) {
  constexpr size_t most_kernels = 20;
  std::vector<CounterRow> kernels;
  for (const KernelCounters& kernel : report.kernel_counters) {
    if (kernels.size() < most_kernels)
      kernels.push_back({abridged(shorten_kernel_name(kernel.name), 48), kernel.values});
  }
  return step_counter_table(report) +
         range_counter_table("Hardware counters for one call of each range", report.ranges, 200) +
         counter_table("Hardware counters for one call of each long kernel or copy", "kernel", kernels) +
         gauges_paragraph(report.summary.counters);
}

}  // namespace gpu_profile
