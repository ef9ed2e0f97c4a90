#include "core/analysis/hangs/last_moments.hpp"

#include "core/model/wording.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

std::map<uint64_t, ChannelState> channels_of(const Timeline& timeline,
                                             const CommunicatorRanks& communicator_ranks) {
  // A root may finish a call that the others do not match. A host can be about 1,000 launches ahead.
  constexpr uint64_t most_finished = 4;
  constexpr size_t most_calls = 1024;
  std::map<uint64_t, ChannelState> channels;
  for (const bool counting : {true, false}) {
    for (const NcclCall& call : timeline.nccl_calls) {
      const std::string& name = timeline.names[call.name];
      const auto channel =
          channel_of(call.communicator, call.peer, name == "ncclRecv", communicator_ranks, call.device);
      if (!channel) continue;
      ChannelState& state = channels[*channel];
      state.lost_count = call.sequence == recording::unnumbered;
      if (state.lost_count) continue;
      state.communicator = call.communicator;
      state.peer = call.peer;
      state.entered = std::max(state.entered, call.sequence + 1);
      if (call.finished) state.finished = std::max(state.finished, call.sequence + 1);
      if (!counting && call.sequence + most_finished >= state.finished && state.calls.size() < most_calls)
        state.calls.push_back({name, call.time, call.sequence, call.bytes});
    }
  }
  for (auto& [channel, state] : channels) {
    std::sort(state.calls.begin(), state.calls.end(),
              [](const EnteredCall& a, const EnteredCall& b) { return a.sequence < b.sequence; });
  }
  return channels;
}

[[gnu::always_inline]] inline void add_instant(std::vector<Interval>& stretches, Time instant) {
  constexpr Time close = least_hang / 5;  // too short to matter to a hang, and it keeps the stretches few
  if (stretches.empty() || instant < stretches.back().start - close || instant > stretches.back().end + close)
    return stretches.push_back({instant, instant + 1ns});
  stretches.back() = {std::min(stretches.back().start, instant),
                      std::max(stretches.back().end, instant + 1ns)};
}

std::vector<Interval> pauses_between(const IntervalSet& progress) {
  constexpr size_t most_pauses = 8;  // only the longest and the latest decide anything
  std::vector<Interval> pauses;
  for (size_t next = 1; next < progress.parts().size(); ++next) {
    const Interval pause{progress.parts()[next - 1].end, progress.parts()[next].start};
    if (pause.length() >= least_absence) pauses.push_back(pause);
  }
  if (pauses.size() <= most_pauses) return pauses;
  std::sort(pauses.begin(), pauses.end() - 1,
            [](const Interval& a, const Interval& b) { return a.length() > b.length(); });
  pauses.erase(pauses.begin() + most_pauses - 1, pauses.end() - 1);
  return pauses;
}

// Work that was given up on before `last_finish` has turned out not to hold anything up.
Untimed unfinished_work(const Timeline& timeline, const ProcessInfo& process, Time last_finish) {
  Untimed all = process.untimed;
  if (all.count == 0) all.since = never;
  const auto add = [&](Index config, Time launched) {
    const WorkConfig& work = timeline.configs[config];
    ++all.count;
    all.communicates |= work.kind == WorkKind::communication;
    if (launched >= all.since) return;
    all.since = launched;
    all.first = work.kind == WorkKind::copy ? "" : timeline.names[work.name];
  };
  for (const GpuWork& work : timeline.work) {
    if (!work.finished && work.span.end >= last_finish) add(work.config, timeline.launch_time(work));
  }
  std::map<uint32_t, Time> launches = timeline.launches_of_abandoned();
  for (const AbandonedWork& work : timeline.never_started) {
    if (work.flushed >= last_finish) add(work.config, launches[work.correlation]);
  }
  return all;
}

void note_last_act(const Timeline& timeline, LastMoments& last) {
  const auto kernel = std::find_if(timeline.work.rbegin(), timeline.work.rend(), [](const GpuWork& work) {
    return work.kind != WorkKind::copy && work.finished;
  });
  if (kernel != timeline.work.rend()) {
    last.last_act_time = kernel->span.end;
    last.last_act = "ran the kernel \"" +
                    abridged(shorten_kernel_name(timeline.name_of(*kernel)), longest_kernel_in_sentence) +
                    "\"";
  }
  if (!timeline.calls.empty() && timeline.calls.back().span.end > last.last_act_time) {
    last.last_act_time = timeline.calls.back().span.end;
    last.last_act = "called " + timeline.names[timeline.calls.back().name];
  }
}

// Those of a thread that launches work come before those of a watchdog or a data loader.
void note_open_ranges(const Timeline& timeline, const ProcessInfo& process,
                      const std::vector<bool>& launching, LastMoments& last) {
  constexpr size_t deepest = 8;  // a program that never pops has any number open
  std::map<Index, RangePath> by_thread;
  std::tuple<bool, Time, Index> chosen{false, -never, no_index};
  for (auto range = timeline.ranges.rbegin(); range != timeline.ranges.rend(); ++range) {
    // One whose pop was missed has not ended either, but it does not last.
    if (range->ended || range->span.end < std::min(process.alive.end, timeline.window.end)) continue;
    const std::string& name = timeline.names[range->name];
    if (range->category != Category::nvtx_range) {
      last.inside = {name, range->span.start};
      continue;
    }
    RangePath& path = by_thread[range->thread];
    if (path.size() < deepest) path.insert(path.begin(), name);
    chosen = std::max(chosen, {launching[range->thread], range->span.start, range->thread});
  }
  last.range = by_thread[std::get<Index>(chosen)];
}

}  // namespace

void LastMomentsFinder::add(const Timeline& piece) {
  for (const GpuWork& work : piece.work) {
    if (!work.finished) continue;
    add_instant(on_gpu_, work.span.end);
    last_finish_ = std::max(last_finish_, work.span.end);
    work_time_ += work.span.length();
    work_count_ += std::max(piece.configs[work.config].merged, 1U);
  }
  // With the extra cuda-calls there are others too, with which a waiting thread polls.
  std::vector<std::optional<bool>> counts(piece.names.size());
  launching_threads_.resize(piece.threads.size());
  for (const Slice& call : piece.calls) {
    std::optional<bool>& is_progress = counts[call.name];
    if (!is_progress.has_value())
      is_progress = has_any(piece.names[call.name], {"Launch", "Memcpy", "Memset", "Synchronize"});
    if (!*is_progress) continue;
    add_instant(on_host_, call.span.end);
    launching_threads_[call.thread] = true;
  }
}

LastMoments LastMomentsFinder::find(const Timeline& timeline, const ProcessInfo& process,
                                    const CommunicatorRanks& communicator_ranks) && {
  LastMoments last;
  launching_threads_.resize(timeline.threads.size());
  for (const bool ends : {false, true}) {
    for (const Slice& range : timeline.ranges) {
      if ((range.category != Category::nvtx_range || launching_threads_[range.thread]) &&
          (range.ended || !ends))
        add_instant(on_host_, ends ? range.span.end : range.span.start);
    }
  }
  const IntervalSet on_host(std::move(on_host_));
  const IntervalSet anywhere = either(on_host, IntervalSet(std::move(on_gpu_)));
  if (!anywhere.parts().empty()) last.progressed = anywhere.parts().back().end;
  // While CUPTI is blocked only the host is seen, so that is what earlier pauses are judged by.
  last.pauses = pauses_between(process.untimed.is_blocked ? on_host : anywhere);
  if (work_count_ > 0) last.mean_work = work_time_ / static_cast<int64_t>(work_count_);

  last.channels = channels_of(timeline, communicator_ranks);
  last.unfinished = unfinished_work(timeline, process, last_finish_);
  for (auto call = timeline.calls.rbegin(); last.unfinished.communicates && call != timeline.calls.rend();
       ++call) {
    if (timeline.names[call->name].find("GraphLaunch") == std::string::npos) continue;
    last.last_graph_launch = call->span.start;
    break;
  }
  note_last_act(timeline, last);
  note_open_ranges(timeline, process, launching_threads_, last);
  return last;
}

}  // namespace gpu_profile
