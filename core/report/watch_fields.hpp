// The names under which the watch's file has each member. A released name keeps its meaning for good.
#pragma once

#include "core/model/watch.hpp"

namespace gpu_profile::watch_fields {

// Each `describe` calls `field(name, member)` for every member. The value may be const.
template <class Value, class Wanted>
concept Is = std::is_same_v<std::remove_const_t<Value>, Wanted>;

inline constexpr std::array step_sign_names{"none", "graphs", "collectives", "range", "optimizer", "given"};
inline constexpr std::array thread_state_names{"unknown", "running", "io",    "lock",
                                               "sleep",   "gil",     "child", "device"};

inline const auto& names_for(AlertKind /*kind*/) {
  return alert_kind_names;
}
inline const auto& names_for(RunState /*state*/) {
  return run_state_names;
}
inline const auto& names_for(StepSign /*sign*/) {
  return step_sign_names;
}
inline const auto& names_for(recording::ThreadState /*state*/) {
  return thread_state_names;
}

void describe(Is<Frame> auto& frame, auto&& field) {
  field("function", frame.function);
  field("file", frame.file);
  field("line", frame.line);
  field("native", frame.is_native);
}

void describe(Is<Where> auto& where, auto&& field) {
  field("frame", where.frame);
  field("stack", where.stack);
}

void describe(Is<KeptFrame> auto& frame, auto&& field) {
  field("function", frame.function);
  field("file", frame.file);
  field("line", frame.line);
  field("build_id", frame.build_id);
  field("address", frame.address);
}

void describe(Is<PulsedStack> auto& stack, auto&& field) {
  field("python", stack.python);
  field("native", stack.native);
}

void describe(Is<RanksAt> auto& group, auto&& field) {
  field("ranks", group.ranks);
  field("stack", group.stack);
}

void describe(Is<Alert> auto& alert, auto&& field) {
  field("kind", alert.kind);
  field("at_ns", alert.at);
  field("since_ns", alert.since);
  field("ranks", alert.ranks);
  field("hosts", alert.hosts);
  field("gpus", alert.gpus);
  field("text", alert.text);
  field("where", alert.where);
  field("stacks", alert.stacks);
  field("ended_ns", alert.ended);
  field("end_text", alert.end_text);
  field("standstill", alert.standstill);
}

void describe(Is<StepStretch> auto& stretch, auto&& field) {
  field("first", stretch.first);
  field("count", stretch.count);
  field("start_ns", stretch.start);
  field("length_ns", stretch.length);
  field("waited_ns", stretch.waited);
  field("shortest_ns", stretch.shortest);
  field("longest_ns", stretch.longest);
  field("traced", stretch.traced);
}

void describe(Is<WatchedStalls> auto& stalls, auto&& field) {
  field("stack", stalls.stack);
  field("state", stalls.state);
  field("collects_garbage", stalls.collects_garbage);
  field("has_gpu_work", stalls.has_gpu_work);
  field("waits_for_gpu", stalls.waits_for_gpu);
  field("ranks", stalls.ranks);
  field("count", stalls.count);
  field("lost_ns", stalls.lost);
  field("longest_ns", stalls.longest);
  field("first_step", stalls.first_step);
  field("last_step", stalls.last_step);
  field("first_ns", stalls.first_at);
  field("last_ns", stalls.last_at);
}

void describe(Is<Pace> auto& pace, auto&& field) {
  field("length_ns", pace.length);
  field("waited_ns", pace.waited);
  field("launches", pace.launches);
  field("sm_clock_mhz", pace.sm_clock_mhz);
}

void describe(Is<GrownLine> auto& line, auto&& field) {
  field("stack", line.stack);
  field("before_ns", line.before);
  field("after_ns", line.after);
  field("waits_for_gpu", line.waits_for_gpu);
}

void describe(Is<Slowdown> auto& slowdown, auto&& field) {
  field("step", slowdown.step);
  field("since_ns", slowdown.since);
  field("ended_ns", slowdown.ended);
  field("rank", slowdown.rank);
  field("before", slowdown.before);
  field("after", slowdown.after);
  field("line", slowdown.line);
  field("window", slowdown.window);
}

void describe(Is<AllocatorTotals> auto& totals, auto&& field) {
  field("lowest_bytes", totals.lowest);
  field("highest_bytes", totals.highest);
  field("reserved_bytes", totals.reserved);
  field("refusals", totals.refusals);
}

void describe(Is<GpuState> auto& gpu, auto&& field) {
  field("uuid", gpu.uuid);
  field("name", gpu.name);
  field("index", gpu.index);
  field("use_percent", gpu.use_percent);
  field("sm_clock_mhz", gpu.sm_clock_mhz);
  field("max_sm_clock_mhz", gpu.max_sm_clock_mhz);
  field("celsius", gpu.celsius);
  field("throttling", gpu.throttling);
  field("used_bytes", gpu.used_bytes);
  field("total_bytes", gpu.total_bytes);
  field("uncorrected_errors", gpu.uncorrected_errors);
  field("last_xid", gpu.last_xid);
  field("xids", gpu.xids);
  field("lost", gpu.is_lost);
}

void describe(Is<WatchedRank> auto& rank, auto&& field) {
  field("rank", rank.rank);
  field("host", rank.host);
  field("pid", rank.pid);
  field("ended", rank.has_ended);
  field("steps", rank.steps);
  field("pace", rank.pace);
  field("lateness_ns", rank.lateness);
  field("allocator", rank.allocator);
  field("gpus", rank.gpus);
  field("mean_use_percent", rank.mean_use_percent);
}

// Without its lists.
void describe(Is<RunWatch> auto& watch, auto&& field) {
  field("until_ns", watch.until);
  field("state", watch.state);
  field("progressed_ns", watch.progressed);
  field("sign", watch.sign);
  field("step_name", watch.step_name);
  field("steps", watch.steps);
  field("step_ns", watch.step_length);
  field("usual_step_ns", watch.usual_length);
  field("left_by_tracing", watch.left_by_tracing);
  for (size_t kind = 0; kind < alert_kind_names.size(); ++kind)
    field(std::string(alert_kind_names.at(kind)) + "_alerts", watch.alerts_raised.at(kind));
}

// Each member of these has a line of the file to itself.
void describe_lists(Is<RunWatch> auto& watch, auto&& list) {
  list("stretch", watch.history);
  list("stalls", watch.stalls);
  list("slowdown", watch.slowdowns);
  list("alert", watch.alerts);
  list("rank", watch.ranks);
}

}  // namespace gpu_profile::watch_fields
