#include "core/report/json.hpp"

#include "core/report/counters.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// Slurm's ids are numbers, but for the steps "batch" and "interactive".
Json id_json(const std::string& id) {
  const auto number = parse_number<uint64_t>(id);
  return number ? Json(*number) : or_null(id);
}

void add_gpu_time(Json& object, const std::optional<GpuTime>& known) {
  const GpuTime gpu_time = known.value_or(GpuTime());
  const Json values{{"kernels", gpu_time.kernels},
                    {"first_ns", gpu_time.span ? Json(gpu_time.span->start.count()) : Json()},
                    {"last_ns", gpu_time.span ? Json(gpu_time.span->end.count()) : Json()},
                    {"span_ns", gpu_time.span_length().count()},
                    {"compute_ns", gpu_time.compute.count()},
                    {"comm_ns", gpu_time.comm.count()},
                    {"overlap_ns", gpu_time.overlap.count()},
                    {"wait_ns", gpu_time.is_split() ? Json(gpu_time.wait.count()) : Json()},
                    {"transfer_ns", gpu_time.is_split() ? Json(gpu_time.transfer().count()) : Json()},
                    {"copy_ns", gpu_time.copy.count()},
                    {"idle_ns", gpu_time.idle.count()},
                    {"unmatched_ns", gpu_time.unmatched.count()}};
  for (const auto& [name, value] : values.items()) object[name] = known ? value : Json();
}

Json window_json(const std::optional<Window>& window) {
  if (!window) return {};
  return {{"index", window->index},
          {"start_ns", window->span.start.count()},
          {"stop_ns", window->span.end.count()}};
}

Json gpu_json(const DeviceTime& entry) {
  Json object{{"uuid", or_null(entry.gpu.uuid)},
              {"pci", or_null(entry.gpu.pci)},
              {"device", entry.gpu.ordinal},
              {"name", or_null(entry.gpu.name)},
              {"near_cpus", entry.gpu.near_cpus.empty() ? Json() : Json(entry.gpu.near_cpus)}};
  add_gpu_time(object, entry.gpu_time);
  return object;
}

Json note_json(const std::optional<PlacementNote>& note) {
  if (!note) return {};
  return {{"gpus", note->gpus},
          {"cpus_before", note->cpus_before},
          {"cpus", note->cpus},
          {"numa", note->numa},
          {"left_alone", or_null(note->left_alone)}};
}

Json ending_json(const ProcessInfo& process) {
  using How = Ending::How;
  constexpr std::array names{"", "running", "exited", "killed", "out-of-memory", "exec"};
  const Ending& ending = process.ending;
  if (process.imported) return {};
  const auto number_if = [&](bool wanted) { return wanted && ending.number ? Json(*ending.number) : Json(); };
  return {{"how", or_null(std::string(names.at(static_cast<size_t>(ending.how))))},
          {"exit_code", number_if(ending.how == How::exited)},
          {"signal", number_if(ending.how == How::killed || ending.how == How::out_of_memory)},
          {"at_ns", or_null(ending.at)},
          {"whole_until_ns", process.whole_until.count()},
          {"untimed", process.untimed.count}};
}

Json rank_entry(const RankSummary& rank) {
  const ProcessInfo& process = rank.process;
  Json object{{"rank", number(rank.identity.rank)},
              {"rank_source", rank.source},
              {"attempt", rank.identity.attempt},
              {"host", process.host},
              {"pid", process.pid},
              {"program", or_null(process.program)},
              {"cpus", process.cpus},
              {"placement", note_json(process.placement)},
              {"dropped", process.dropped},
              {"ending", ending_json(process)},
              {"reduced", process.reduced},
              {"overhead_ns", process.imported ? Json() : Json(rank.host_delays.overhead.count())}};
  add_gpu_time(object, rank.gpu_time);
  object["gpus"] = array_of(rank.gpus, gpu_json);
  add_counters_json(object, rank.counters);
  return object;
}

Json clock_json(const HostClock& clock) {
  return {{"host", clock.host}, {"offset_ns", clock.offset.count()}, {"error_ns", or_null(clock.error)}};
}

Json problem_json(const Problem& problem) {
  return {{"kind", problem.kind},
          {"hosts", problem.hosts},
          {"ranks", array_of(problem.ranks, number)},
          {"text", problem.text}};
}

Json kernel_json(const KernelRow& row) {
  return {{"name", shorten_kernel_name(row.name)},
          {"full_name", row.name},
          {"calls", row.calls},
          {"total_ns", row.total.count()},
          {"min_ns", row.min.count()},
          {"median_ns", row.median.count()},
          {"max_ns", row.max.count()}};
}

Json steps_json(const std::optional<StepStatistics>& steps) {
  if (!steps) return {};
  const auto outlier = [](const auto& one) {
    return Json{{"step", one.first}, {"length_ns", one.second.count()}};
  };
  return {{"count", steps->count},
          {"median_ns", steps->median.count()},
          {"source", steps->range.empty() ? "kernels" : "nvtx:" + steps->range},
          {"mean_ns", steps->mean.count()},
          {"min_ns", steps->min.count()},
          {"p10_ns", steps->p10.count()},
          {"p90_ns", steps->p90.count()},
          {"max_ns", steps->max.count()},
          {"warm_up", steps->warm_up},
          {"warm_up_ns", steps->warm_up_time.count()},
          {"outlier_count", steps->outlier_count},
          {"outliers", array_of(steps->outliers, outlier)}};
}

Json finding_json(const Finding& finding) {
  Json object{{"kind", finding.kind},
              {"ranks", array_of(finding.ranks, number)},
              {"cause", or_null(finding.cause)},
              {"range", finding.range.empty() ? Json() : Json(finding.range.back())},
              {"range_path", finding.range},
              {"cost_total_ns", or_null(finding.cost_total)},
              {"cost_per_step_ns", or_null(finding.cost_per_step)},
              {"text", finding.text}};
  if (finding.kind == "hang" || finding.kind == "stall")
    object["waiting_ranks"] = array_of(finding.waiting_ranks, number);
  return object;
}

Json range_times_json(Json object, const RangeTimes& times) {
  object.update({{"calls", times.calls},
                 {"cpu_ns", times.cpu.count()},
                 {"gpu_ns", times.gpu.count()},
                 {"gpu_span_ns", times.gpu_span.count()},
                 {"kernels", times.kernels},
                 {"helper_kernels", times.helper_kernels}});
  return object;
}

Json kernel_total_json(const std::pair<std::string, KernelTotal>& kernel) {
  return {{"name", shorten_kernel_name(kernel.first)},
          {"calls", kernel.second.calls},
          {"total_ns", kernel.second.total.count()}};
}

Json range_json(const RangeRow& row) {
  Json object = range_times_json({{"path", row.path}}, row.times);
  object["top_kernels"] = array_of(row.top_kernels, kernel_total_json);
  add_counters_json(object, row.counters);
  return object;
}

void add_rank_counters(Json& document, const RankReport& report) {
  if (report.summary.counters.values.empty()) return;
  document["counter_period_ns"] = or_null(report.counter_period);
  document["counter_list"] = counter_list_json(report.summary.counters);
  document["step_counters"] = Json::array();
  for (const CounterValues& values : report.step_counters) {
    Json row{{"step", document["step_counters"].size() * report.steps_in_counters},
             {"gpu_ns", values.gpu.count()}};
    add_counters_json(row, values);
    document["step_counters"].push_back(std::move(row));
  }
  document["kernel_counters"] = array_of(report.kernel_counters, [](const KernelCounters& kernel) {
    Json row{{"name", shorten_kernel_name(kernel.name)},
             {"calls", std::llround(kernel.values.calls)},
             {"gpu_ns", kernel.values.gpu.count()}};
    add_counters_json(row, kernel.values);
    return row;
  });
}

Json collectives_json(const CollectiveTable& table) {
  return array_of(costliest_first(table), [](const auto& row) -> Json {
    const auto& [kind, times] = row;
    const auto if_matched = [known = times.unmatched * 2 <= times.calls](Time time) {
      return known ? Json(time.count()) : Json();
    };
    const auto bandwidth = times.bus_bandwidth();
    return {{"name", kind.name},
            {"ranks", kind.size > 0 ? Json(kind.size) : Json()},
            {"calls", times.calls},
            {"unmatched", times.unmatched},
            {"bytes", times.bytes > 0 ? Json(times.bytes) : Json()},
            {"total_ns", times.total.count()},
            {"wait_ns", if_matched(times.wait)},
            {"transfer_ns", if_matched(times.transfer)},
            {"bus_bytes_per_s", bandwidth ? Json(std::llround(*bandwidth)) : Json()}};
  });
}

}  // namespace

Json summary_document(const Summary& summary) {
  const auto range = [](const auto& row) {
    Json object = range_times_json({{"path", row.first}, {"ranks", row.second.ranks}}, row.second.times);
    add_counters_json(object, row.second.counters);
    return object;
  };
  return {{"format", json_format},
          {"origin_unix_ns", summary.origin_wall.count()},
          {"job",
           {{"id", id_json(summary.job)},
            {"step", id_json(summary.step)},
            {"name", or_null(summary.name)},
            {"ended_by",
             !summary.job_end ? Json() : Json(summary.job_end->by_time_limit ? "time-limit" : "sigterm")}}},
          {"complete", summary.complete},
          {"clocks", array_of(summary.clocks, clock_json)},
          {"window", window_json(summary.window)},
          {"steps", steps_json(summary.steps)},
          {"ranks", array_of(summary.ranks, rank_entry)},
          {"findings", array_of(summary.findings, finding_json)},
          {"problems", array_of(summary.problems, problem_json)},
          {"ranges", array_of(summary.totals.ranges_in_order(), range)},
          {"collectives", collectives_json(summary.totals.collectives)}};
}

std::string summary_json(const Summary& summary) {
  return to_text(summary_document(summary));
}

std::string range_calls_json(const RangeCallsByRank& calls) {
  Json rows = Json::array();
  for (const auto& [rank, own] : calls) {
    for (const RangeCall& call : own) {
      rows.push_back(range_times_json(
          {{"rank", number(rank)}, {"name", call.name}, {"start_ns", call.start.count()}}, call.times));
      rows.back().erase("calls");
      add_counters_json(rows.back(), call.counters);
    }
  }
  return to_text({{"format", json_format}, {"calls", rows}});
}

std::string rank_json(const RankReport& report, const std::optional<Window>& window) {
  Json document{{"format", json_format}};
  document.update(rank_entry(report.summary));
  document["window"] = window_json(window);
  document["steps"] = steps_json(report.steps);
  document["findings"] = array_of(report.findings, finding_json);
  document["ranges"] = array_of(report.ranges, range_json);
  document["collectives"] = collectives_json(report.collectives);
  document["kernel_table"] = array_of(report.kernels, kernel_json);
  add_rank_counters(document, report);
  if (report.summary.process.reduced)
    document["findings"] = document["ranges"] = document["kernel_table"] = nullptr;
  return to_text(document);
}

std::string placement_json(const Machine& machine, const std::vector<TaskPlan>& plan) {
  Json tasks = Json::array();
  for (const TaskPlan& task : plan) {
    tasks.push_back({{"task", tasks.size()},
                     {"gpus", array_of(task.gpus, [&](size_t gpu) { return machine.gpus[gpu].pci; })},
                     {"cpus", task.cpus},
                     {"numa", task.numa}});
  }
  return to_text({{"format", json_format}, {"tasks", tasks}});
}

}  // namespace gpu_profile
