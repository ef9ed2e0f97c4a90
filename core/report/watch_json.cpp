#include "core/report/watch_json.hpp"

#include "core/analysis/watch/watched_steps.hpp"
#include "core/base/statistics.hpp"
#include "core/model/stack_json.hpp"
#include "core/report/json.hpp"

namespace gpu_profile {
namespace {

Json fullest_gpu_json(const RunWatch& watch) {
  const auto [rank, gpu] = fullest_gpu(watch);
  if (rank == nullptr) return {};
  const auto& allocator = rank->allocator;
  return {{"rank", to_value(rank->rank)},
          {"host", rank->host},
          {"device", gpu != nullptr ? Json(gpu->index) : Json()},
          {"used_bytes", gpu != nullptr ? to_value(gpu->used_bytes) : Json()},
          {"device_bytes", gpu != nullptr ? to_value(gpu->total_bytes) : Json()},
          {"peak_allocated_bytes", allocator ? Json(allocator->highest) : Json()},
          {"reserved_bytes", allocator ? Json(allocator->reserved) : Json()}};
}

}  // namespace

Json alert_json(const Alert& alert) {
  Json stacks = Json::array();
  for (const auto& [ranks, stack] : alert.stacks)
    stacks.push_back({{"ranks", ranks}, {"stack", stack_json(stack)}});
  return {{"kind", name_of(alert.kind)},
          {"at_ns", alert.at.count()},
          {"ranks", alert.ranks},
          {"text", alert.text},
          {"since_ns", alert.since.count()},
          {"ended_ns", to_value(alert.ended)},
          {"end_text", null_if_empty(alert.end_text)},
          {"hosts", alert.hosts},
          {"gpus", alert.gpus},
          {"where", where_json(alert.where)},
          {"stacks", std::move(stacks)}};
}

Json alerts_json(const std::vector<Alert>& alerts) {
  Json rows = Json::array();
  for (const Alert& alert : alerts) rows.push_back(alert_json(alert));
  return rows;
}

Json step_source_json(const RunWatch& watch) {
  if (watch.sign == StepSign::none) return {};
  return watch.sign == StepSign::graphs ? "graphs" : step_source(step_evidence(watch));
}

FullestGpu fullest_gpu(const RunWatch& watch) {
  FullestGpu fullest;
  std::pair<double, uint64_t> most{-1, 0};
  for (const WatchedRank& rank : watch.ranks) {
    const uint64_t reserved = rank.allocator ? rank.allocator->reserved : 0;
    const auto consider = [&](double share, const GpuState* gpu) {
      if (std::pair(share, reserved) <= most) return;
      most = {share, reserved};
      fullest = {&rank, gpu};
    };
    consider(-1, nullptr);
    for (const GpuState& gpu : rank.gpus) {
      if (gpu.used_bytes && gpu.total_bytes > 0U)
        consider(static_cast<double>(*gpu.used_bytes) / static_cast<double>(gpu.total_bytes.value_or(1)),
                 &gpu);
    }
  }
  return fullest;
}

Json watch_state_json(const RunWatch& watch) {
  const Time step = watch.step_length.value_or(Time(0)), usual = watch.usual_length.value_or(Time(0));
  // The latest steps say nothing of the rate of a job that stands still.
  const bool stands =
      watch.state == RunState::idle || watch.state == RunState::paused || watch.state == RunState::hung;
  return {{"state", run_state_names.at(static_cast<size_t>(watch.state))},
          {"until_ns", watch.until.count()},
          {"progressed_ns", to_value(watch.progressed)},
          {"steps", watch.sign == StepSign::none ? Json() : Json(watch.steps)},
          {"step_source", step_source_json(watch)},
          {"step_ns", to_value(watch.step_length)},
          {"steps_per_s", step > Time(0) ? Json(stands ? 0.0 : ratio(1s, step)) : Json()},
          {"usual_step_ns", to_value(watch.usual_length)},
          {"trend", step > Time(0) && usual > Time(0) ? Json(ratio(step, usual)) : Json()},
          {"left_by_tracing", to_value(watch.left_by_tracing)},
          {"memory", fullest_gpu_json(watch)},
          {"alerts", alerts_json(watch.alerts)}};
}

}  // namespace gpu_profile
