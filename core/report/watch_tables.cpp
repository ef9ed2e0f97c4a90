#include "core/report/watch_tables.hpp"

#include "core/model/stack_json.hpp"
#include "core/report/tables.hpp"
#include "core/report/watch_json.hpp"
#include "core/report/watch_text.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_watched_ranks_in_text = 32;
// The text divides the run into this many parts.
constexpr size_t parts_of_run_in_text = 10;

std::string line_in_cell(const std::optional<Where>& where) {
  return where ? frame_text(where->frame) : "";
}

Table watched_stalls_table(const WholeRun& run) {
  using Row = const JudgedStalls&;
  static constexpr std::array kinds{"stall", "start-up", "other-work", "may-await-requests"};
  TableOf table("stalls", run.stalls);
  table.column("kind", "kind", Unit::text, [](Row row) { return kinds.at(static_cast<size_t>(row.kind)); });
  table.column("count", "count", Unit::count, [](Row row) { return row.seen.count; });
  table.column("lost_ns", "in all", Unit::long_time, [](Row row) { return row.seen.lost; });
  table.column("longest_ns", "longest", Unit::long_time, [](Row row) { return row.seen.longest; });
  table.column("first_step", "first step", Unit::count, [](Row row) { return row.seen.first_step; });
  table.column("last_step", "last step", Unit::count, [](Row row) { return row.seen.last_step; });
  table.field("first_ns", [](Row row) { return row.seen.first_at; });
  table.field("last_ns", [](Row row) { return row.seen.last_at; });
  table.field("period_steps", [](Row row) { return row.finding.period; });
  table.field("ranks", [](Row row) { return row.finding.ranks; });
  table.column("reason", "reason", Unit::text, [](Row row) { return null_if_empty(row.finding.reason); })
      .shown_as([](Row row) { return row.finding.reason; });
  table.column("where", "line", Unit::text, [](Row row) { return where_json(row.finding.where); })
      .shown_as([](Row row) { return line_in_cell(row.finding.where); });
  table.field("text", [](Row row) { return row.finding.text; });
  table.text = {{.title = "Steps that took far longer than usual, by line"}};
  if (table.rows > 0) table.page = {{.title = table.text->title + "."}, "watch"};
  return table;
}

Json pace_json(const Pace& pace) {
  return {{"step_ns", pace.length.count()},
          {"waited_ns", pace.waited.count()},
          {"launches", pace.launches},
          {"sm_clock_hz", pace.sm_clock_mhz ? Json(*pace.sm_clock_mhz * 1'000'000ULL) : Json()}};
}

Table slowdowns_table(std::span<const JudgedSlowdown> slowdowns) {
  using Row = const JudgedSlowdown&;
  TableOf table("slowdowns", slowdowns);
  table.column("step", "from step", Unit::count, [](Row row) { return row.seen.step; });
  table.column("since_ns", "at", Unit::long_time, [](Row row) { return row.seen.since; });
  table.column("ended_ns", "until", Unit::long_time, [](Row row) { return row.seen.ended; })
      .shown_as([](Row row) { return row.seen.ended ? to_value(*row.seen.ended) : Json(""); });
  table.field("lost_ns", [](Row row) { return row.finding.cost_total; });
  table.column("rank", "rank", Unit::id, [](Row row) { return row.seen.rank; }).shown_as([](Row row) {
    return row.seen.rank ? to_value(*row.seen.rank) : Json("");
  });
  table.column("before", "before", Unit::time, [](Row row) { return pace_json(row.seen.before); })
      .shown_as([](Row row) { return row.seen.before.length; });
  table.column("after", "after", Unit::time, [](Row row) { return pace_json(row.seen.after); })
      .shown_as([](Row row) { return row.seen.after.length; });
  table
      .column("window", "window", Unit::id,
              [](Row row) { return row.seen.window > 0 ? Json(row.seen.window) : Json(); })
      .shown_as([](Row row) { return row.seen.window > 0 ? Json(row.seen.window) : Json(""); });
  table
      .column("line", "line that grew", Unit::text,
              [](Row row) {
                if (!row.seen.line || !row.line) return Json();
                return Json{{"where", where_json(row.line)},
                            {"before_ns", row.seen.line->before.count()},
                            {"after_ns", row.seen.line->after.count()},
                            {"waits_for_gpu", row.seen.line->waits_for_gpu}};
              })
      .shown_as([](Row row) { return line_in_cell(row.line); });
  table.field("text", [](Row row) { return row.finding.text; });
  table.text = {{.title = "Slowdowns"}};
  if (table.rows > 0) table.page = {{.title = "When the steps became slower."}, "watch"};
  return table;
}

Table history_table(std::span<const StepStretch> history) {
  using Row = const StepStretch&;
  TableOf table("history", history);
  table.column("first_step", "from step", Unit::count, &StepStretch::first);
  table.column("steps", "steps", Unit::count, &StepStretch::count);
  table.column("start_ns", "at", Unit::long_time, &StepStretch::start);
  table.column("length_ns", "mean", Unit::time, &StepStretch::length).shown_as([](Row row) {
    return ratio(row.length, 1ns) / static_cast<double>(std::max<uint64_t>(row.count, 1));
  });
  table.column("min_ns", "shortest", Unit::time, &StepStretch::shortest);
  table.column("max_ns", "longest", Unit::time, &StepStretch::longest);
  table.column("waited_ns", "waits for GPU", Unit::share, &StepStretch::waited).shown_as([](Row row) {
    return ratio(row.waited, row.length);
  });
  table.field("traced_steps", &StepStretch::traced);
  return table;
}

Table parts_of_run_table(const RunWatch& watch) {
  std::vector<StepStretch> parts;
  uint64_t steps = 0;
  for (const StepStretch& one : watch.history) steps += one.count;
  const uint64_t steps_in_part = steps / parts_of_run_in_text + (steps % parts_of_run_in_text > 0 ? 1 : 0);
  for (const StepStretch& one : watch.history) {
    if (parts.empty() || parts.back().count >= steps_in_part) {
      parts.push_back(one);
    } else {
      parts.back().append(one);
    }
  }
  Table table = history_table(parts);
  table.text = {{.title = "Steps over the whole run"}};
  return table;
}

Json watched_gpus_json(const WatchedRank& rank) {
  const auto hertz = [](std::optional<uint32_t> mhz) { return mhz ? Json(*mhz * 1'000'000ULL) : Json(); };
  Json gpus = Json::array();
  for (const GpuState& gpu : rank.gpus) {
    gpus.push_back({{"device", gpu.index},
                    {"uuid", null_if_empty(gpu.uuid)},
                    {"used_bytes", to_value(gpu.used_bytes)},
                    {"device_bytes", to_value(gpu.total_bytes)},
                    {"sm_clock_hz", hertz(gpu.sm_clock_mhz)},
                    {"celsius", to_value(gpu.celsius)},
                    {"throttled_by", null_if_empty(throttling_text(gpu.throttling))},
                    {"uncorrected_errors", to_value(gpu.uncorrected_errors)},
                    {"last_xid", gpu.xids > 0 ? Json(gpu.last_xid) : Json()},
                    {"lost", gpu.is_lost}});
  }
  return gpus;
}

Table watched_ranks_table(const RunWatch& watch) {
  using Row = const WatchedRank&;
  const auto of_pace = [](auto member) {
    return [member](Row row) { return row.pace ? to_value((*row.pace).*member) : Json(); };
  };
  const auto of_gpu = [](std::optional<uint32_t> GpuState::*member, double factor) {
    return [=](Row row) {
      const auto value = row.gpus.empty() ? std::nullopt : row.gpus[0].*member;
      return value ? Json(*value * factor) : Json();
    };
  };
  TableOf table("ranks", watch.ranks);
  table.column("rank", "rank", Unit::id, &WatchedRank::rank);
  table.column("host", "host", Unit::text, &WatchedRank::host);
  table.field("pid", &WatchedRank::pid);
  table.column("steps", "steps", Unit::count, &WatchedRank::steps);
  table.column("step_ns", "step", Unit::time, of_pace(&Pace::length));
  table.column("waited_ns", "waits for GPU", Unit::time, of_pace(&Pace::waited));
  table.column("launches", "launches", Unit::count, of_pace(&Pace::launches));
  table.column("lateness_ns", "late by", Unit::time, &WatchedRank::lateness);
  table.column("use_percent", "GPU use", Unit::percent, &WatchedRank::mean_use_percent);
  table.column("peak_allocated_bytes", "peak allocated", Unit::bytes,
               [](Row row) { return row.allocator ? Json(row.allocator->highest) : Json(); });
  table.column("", "clock", Unit::hertz, of_gpu(&GpuState::sm_clock_mhz, 1e6));
  table.column("", "heat", Unit::celsius, of_gpu(&GpuState::celsius, 1));
  table.column("", "throttled by", Unit::text,
               [](Row row) { return throttling_text(row.gpus.empty() ? 0 : row.gpus[0].throttling); });
  // People see no column that is empty.
  for (Column& column : table.columns) {
    if (std::all_of(column.values.begin(), column.values.end(),
                    [](const Json& value) { return value.is_null() || value == Json(""); }))
      column.heading = no_heading;
  }
  // Of many ranks the latest ones are shown, and among equals the first.
  table.weigh_by([](Row row) { return row.lateness.value_or(Time(0)); });
  for (size_t row = 0; row < table.rows; ++row) table.weights[row] -= Time(row);
  constexpr const char* if_cut = " (the {} of {} that enter collectives latest)";
  table.text = {
      {.title = "Ranks, in their latest steps", .most_rows = most_watched_ranks_in_text, .if_cut = if_cut}};
  table.page = {{.title = "The ranks in their latest steps, with the GPU's use and the peak of the whole run",
                 .most_rows = most_page_rows,
                 .if_cut = if_cut},
                "watch"};
  return table;
}

}  // namespace

Tables watch_tables(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  Tables tables;
  if (!run.watch) return tables;
  tables.push_back(parts_of_run_table(*run.watch));
  tables.push_back(watched_stalls_table(run));
  tables.push_back(slowdowns_table(run.slowdowns));
  tables.push_back(watched_ranks_table(*run.watch));
  return tables;
}

Json watch_report_json(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  if (!run.watch) return {};
  constexpr size_t room_for_watch = 24;  // an object copies its members whenever it grows
  Json json = watch_state_json(*run.watch);
  json.get_ref<Json::object_t&>().reserve(room_for_watch);
  json.erase("alerts");
  json["mean_step_ns"] = run.steps ? to_value(run.steps->mean) : Json();
  json["median_step_ns"] = run.steps ? to_value(run.steps->median) : Json();
  json["step_at_first_ns"] = run.steps ? to_value(run.steps->at_first) : Json();
  for (size_t kind = 0; kind < alert_kind_names.size(); ++kind)
    json["alerts_raised"][alert_kind_names.at(kind)] = run.watch->alerts_raised.at(kind);
  json["stalls"] = table_json(watched_stalls_table(run));
  json["slowdowns"] = table_json(slowdowns_table(run.slowdowns));
  Json& ranks = json["ranks"] = table_json(watched_ranks_table(*run.watch));
  for (size_t row = 0; row < ranks.size(); ++row)
    ranks[row]["gpus"] = watched_gpus_json(run.watch->ranks[row]);
  json["history"] = table_json(history_table(run.watch->history));
  return json;
}

Json change_json(const WholeRun& run) {
  if (!run.change) return {};
  Json json = std::move(table_json(slowdowns_table({&run.change->slowdown, 1}))[0]);
  json["text"] = run.change->text;
  json["finding"] = to_value(run.change->finding);
  return json;
}

}  // namespace gpu_profile
