// Alerts and the state of a watched run as JSON. docs/formats.md defines the fields.
#pragma once

#include "core/model/table.hpp"
#include "core/model/watch.hpp"

namespace gpu_profile {

// Its text may hold bytes that are not UTF-8, so dump it with json_text, or with error_handler_t::replace.
Json alert_json(const Alert& alert);
Json alerts_json(const std::vector<Alert>& alerts);

// How the run stands, with no row for each rank or step.
Json watch_state_json(const RunWatch& watch);

// "framework:Optimizer.step#SGD.step", as `steps.source` has it. Null if nothing tells the steps.
Json step_source_json(const RunWatch& watch);

// The GPU with the largest part of its memory in use or, where NVML does not tell, the rank whose allocator
// has reserved the most, with no `gpu`. Both are null if nothing is known.
struct FullestGpu {
  const WatchedRank* rank = nullptr;
  const GpuState* gpu = nullptr;
};
FullestGpu fullest_gpu(const RunWatch& watch);

}  // namespace gpu_profile
