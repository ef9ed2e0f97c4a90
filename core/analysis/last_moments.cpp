#include "core/analysis/last_moments.hpp"

#include "core/analysis/kernel_names.hpp"
#include "core/analysis/wording.hpp"

namespace gpu_profile {
namespace {

std::map<uint64_t, ChannelState> channels_of(const Timeline& timeline, const Seats& seats) {
  constexpr size_t most_pending = 512;
  std::map<uint64_t, ChannelState> channels;
  for (const bool finished : {true, false}) {
    for (const CommCall& call : timeline.comm_calls) {
      const std::string& name = timeline.names[call.name];
      const auto channel = call.finished == finished
                               ? channel_of(call.communicator, call.peer, name == "ncclRecv", seats)
                               : std::nullopt;
      if (!channel) continue;
      ChannelState& state = channels[*channel];
      state.communicator = call.communicator;
      state.peer = call.peer;
      state.entered = std::max(state.entered, call.sequence + 1);
      if (finished) state.finished = state.entered;
      if (call.sequence >= state.finished && state.pending.size() < most_pending)
        state.pending.push_back({call.sequence, name, call.bytes, call.time});
    }
  }
  return channels;
}

}  // namespace

LastMoments last_moments_of(const Timeline& timeline, const Seats& seats) {
  LastMoments last;
  last.channels = channels_of(timeline, seats);
  const auto note = [&](Time time, const auto& describe) {
    if (time <= last.last_act_time) return;
    last.last_act_time = time;
    last.last_act = describe();
  };
  const GpuWork* latest = nullptr;
  for (const GpuWork& work : timeline.work) {
    last.comm_kernel_runs |= !work.finished && work.kind == WorkKind::communication;
    if (work.finished) last.progressed = std::max(last.progressed, work.span.end);
    if (work.kind != WorkKind::copy) latest = &work;
  }
  if (latest != nullptr) {
    note(latest->finished ? latest->span.end : never, [&] {
      return (latest->finished ? "ran the kernel " : "started a kernel that never ended, ") +
             abridged(shorten_kernel_name(timeline.name_of(*latest)), 60);
    });
  }
  if (!timeline.calls.empty())
    note(timeline.calls.back().span.end,
         [&] { return "called " + timeline.names[timeline.calls.back().name]; });
  if (last.last_act_time == never) last.last_act_time = latest->span.start;

  Index thread = no_index;
  for (auto range = timeline.ranges.rbegin(); range != timeline.ranges.rend(); ++range) {
    if (range->ended) continue;
    if (range->kind == RangeKind::mpi) last.in_mpi = {0, timeline.names[range->name], 0, range->span.start};
    if (range->kind != RangeKind::program || (thread != no_index && range->thread != thread)) continue;
    thread = range->thread;
    if (last.range.size() < 8) last.range.insert(last.range.begin(), timeline.names[range->name]);
  }
  return last;
}

}  // namespace gpu_profile
