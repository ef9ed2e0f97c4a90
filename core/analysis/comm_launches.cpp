#include "core/analysis/comm_launches.hpp"

#include <map>

#include "core/analysis/kernel_names.hpp"

namespace gpu_profile {
namespace {

// By launch, for NCCL's kernels: whether one has finished.
std::map<Index, bool> launches_of_nccl(const Timeline& timeline) {
  std::map<Index, bool> launches;
  for (const GpuWork& work : timeline.work) {
    if (work.kind == WorkKind::communication && work.launch != no_index &&
        may_be_nccl(timeline.name_of(work)))
      launches[work.launch] |= work.finished;
  }
  return launches;
}

}  // namespace

void join_comm_calls(Timeline& timeline) {
  // A group that is too large for one kernel has the next launched at once.
  constexpr Time same_group = 1ms;
  std::vector<CommCall> joined;
  std::map<Index, std::vector<CommCall>> pending;  // by thread
  auto next = timeline.comm_calls.begin();
  const auto set_aside_all = [&] {
    for (auto& [thread, calls] : pending) joined.insert(joined.end(), calls.begin(), calls.end());
    pending.clear();
  };

  for (const auto& [launch, finished] : launches_of_nccl(timeline)) {
    const HostCall& call = timeline.calls[launch];
    for (; next != timeline.comm_calls.end() && next->time <= call.span.start; ++next)
      pending[next->thread].push_back(*next);
    // The calls that were captured into a graph are made once, and its kernels run many times.
    if (timeline.names[call.name].find("GraphLaunch") != std::string::npos) {
      set_aside_all();
      continue;
    }
    // A non-blocking communicator launches from a thread of its own.
    const auto carried = pending.contains(call.thread) ? pending.find(call.thread) : pending.begin();
    if (carried != pending.end()) {
      const Index first = size_of(joined);
      for (CommCall& made : carried->second) {
        made.finished = finished;
        joined.push_back(made);
      }
      timeline.comm_launches.push_back({launch, first, size_of(joined), 0});
      pending.erase(carried);
    } else if (!timeline.comm_launches.empty()) {
      const CommLaunch last = timeline.comm_launches.back();
      const HostCall& before = timeline.calls[last.launch];
      if (before.thread == call.thread && call.span.start - before.span.end < same_group)
        timeline.comm_launches.push_back({launch, last.first, last.end, last.part + 1});
    }
  }
  set_aside_all();
  joined.insert(joined.end(), next, timeline.comm_calls.end());
  timeline.comm_calls = std::move(joined);
}

}  // namespace gpu_profile
