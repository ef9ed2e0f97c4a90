#include "core/report/json.hpp"

#include <nlohmann/json.hpp>

#include "core/analysis/kernel_names.hpp"

namespace gpu_profile {
namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format = 1;

// Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json or_null(const std::optional<Time>& time) {
  return time ? Json(time->count()) : Json();
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

// Slurm's ids are numbers, but for the steps "batch" and "interactive".
Json id_json(const std::string& id) {
  const auto number = parse_number<uint64_t>(id);
  return number ? Json(*number) : or_null(id);
}

void add_figures(Json& object, const std::optional<Figures>& known) {
  const Figures figures = known.value_or(Figures());
  // Collectives are not matched across ranks, so their split is known only where there is nothing to split.
  const Json split = figures.exposed_comm() == Time(0) ? Json(0) : Json();
  const Json values{{"kernels", figures.kernels},
                    {"first_ns", figures.span ? Json(figures.span->start.count()) : Json()},
                    {"last_ns", figures.span ? Json(figures.span->end.count()) : Json()},
                    {"span_ns", figures.span_length().count()},
                    {"compute_ns", figures.compute.count()},
                    {"comm_ns", figures.comm.count()},
                    {"overlap_ns", figures.overlap.count()},
                    {"wait_ns", split},
                    {"transfer_ns", split},
                    {"copy_ns", figures.copy.count()},
                    {"idle_ns", figures.idle.count()},
                    {"mpi_idle_ns", or_null(figures.mpi_idle)}};
  for (const auto& [name, value] : values.items()) object[name] = known ? value : Json();
}

Json window_json(const std::optional<Window>& window) {
  if (!window) return {};
  return {{"index", window->index},
          {"start_ns", window->span.start.count()},
          {"stop_ns", window->span.end.count()}};
}

Json gpu_json(const GpuFigures& entry) {
  Json object{{"uuid", or_null(entry.gpu.uuid)},
              {"pci", or_null(entry.gpu.pci)},
              {"device", entry.gpu.ordinal},
              {"name", or_null(entry.gpu.name)},
              {"near_cpus", entry.gpu.near_cpus.empty() ? Json() : Json(entry.gpu.near_cpus)}};
  add_figures(object, entry.figures);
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
              {"dropped", process.dropped}};
  add_figures(object, rank.figures);
  object["gpus"] = array_of(rank.gpus, gpu_json);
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

}  // namespace

std::string summary_json(const Summary& summary) {
  return to_text(
      {{"format", json_format},
       {"origin_unix_ns", summary.origin_wall.count()},
       {"job",
        {{"id", id_json(summary.job)}, {"step", id_json(summary.step)}, {"name", or_null(summary.name)}}},
       {"complete", summary.complete},
       {"clocks", array_of(summary.clocks, clock_json)},
       {"window", window_json(summary.window)},
       {"steps", nullptr},
       {"ranks", array_of(summary.ranks, rank_entry)},
       {"findings", Json::array()},
       {"problems", array_of(summary.problems, problem_json)}});
}

std::string rank_json(const RankReport& report, const std::optional<Window>& window) {
  Json document{{"format", json_format}};
  document.update(rank_entry(report.summary));
  document["window"] = window_json(window);
  document["kernel_table"] = array_of(report.kernels, kernel_json);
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
