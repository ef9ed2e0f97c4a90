#include "core/load/nccl_launches.hpp"

#include <map>

#include "core/vendor/kernel_names.hpp"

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

void join_nccl_calls(Timeline& timeline) {
  // A group that is too large for one kernel has the next launched at once.
  constexpr Time same_group = 1ms;
  std::vector<NcclCall> joined;
  std::map<Index, std::vector<NcclCall>> pending;  // by thread
  auto next = timeline.nccl_calls.begin();
  const auto set_aside_all = [&] {
    for (auto& [thread, calls] : pending) joined.insert(joined.end(), calls.begin(), calls.end());
    pending.clear();
  };

  for (const auto& [launch, finished] : launches_of_nccl(timeline)) {
    const Slice& call = timeline.calls[launch];
    for (; next != timeline.nccl_calls.end() && next->time <= call.span.start; ++next)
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
      for (NcclCall& made : carried->second) {
        made.finished = finished;
        joined.push_back(made);
      }
      timeline.nccl_launches.push_back({launch, first, size_of(joined), 0});
      pending.erase(carried);
    } else if (!timeline.nccl_launches.empty()) {
      const NcclLaunch last = timeline.nccl_launches.back();
      const Slice& before = timeline.calls[last.launch];
      if (before.thread == call.thread && call.span.start - before.span.end < same_group)
        timeline.nccl_launches.push_back({launch, last.first, last.end, last.part + 1});
    }
  }
  set_aside_all();
  joined.insert(joined.end(), next, timeline.nccl_calls.end());
  timeline.nccl_calls = std::move(joined);
}

}  // namespace gpu_profile
