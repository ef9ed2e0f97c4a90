#include "core/load/nccl_groups.hpp"

#include <set>
#include <span>
#include <utility>

#include "core/model/imports.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

Index add_group(NcclGroups& groups, std::span<const NcclCall> calls) {
  groups.all.push_back(
      {{calls.begin(), calls.end(), groups.arena.get()}, std::pmr::vector<NcclKernel>(groups.arena.get())});
  return size_of(groups.all) - 1;
}

// By launch.
std::vector<NcclKernel> nccl_kernels_of(const Timeline& timeline, std::map<Index, std::string>& operations) {
  for (Index index = 0; index < size_of(timeline.configs); ++index) {
    const WorkConfig& config = timeline.configs[index];
    if (config.kind != WorkKind::communication) continue;
    if (const auto kernel = communication_of(timeline.names[config.name]); kernel && kernel->is_nccl)
      operations[index] = kernel->operation;
  }
  Arena arena;
  std::pmr::map<std::tuple<Time, uint32_t, uint16_t>, GraphKernel> nodes(&arena);
  for (const GraphKernel& node : timeline.graph_kernels) nodes[{node.start, node.stream, node.device}] = node;
  std::vector<NcclKernel> kernels;
  for (const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::communication || work.launch == no_index || !operations.contains(work.config))
      continue;
    const auto node = nodes.find({work.span.start, work.stream, work.device});
    kernels.push_back({work.launch, work.device, work.finished, &operations[work.config],
                       node == nodes.end() ? std::nullopt : std::optional(node->second)});
  }
  sort_nearly_sorted(kernels, [](const NcclKernel& a, const NcclKernel& b) { return a.launch < b.launch; });
  return kernels;
}

// An imported trace that lacks the launches has each call at the start of its kernel. Those with one time
// come in the order of their devices and streams.
std::vector<NcclGroup> groups_without_launches(const Timeline& timeline,
                                               const std::map<Index, std::string>& operations) {
  std::map<Time, std::map<std::pair<uint16_t, uint32_t>, const GpuWork*>> by_start;
  for (const GpuWork& work : timeline.work) {
    if (operations.contains(work.config)) by_start[work.span.start][{work.device, work.stream}] = &work;
  }
  std::vector<NcclGroup> groups;
  for (const auto& [start, kernels] : by_start) {
    auto call = std::ranges::lower_bound(timeline.nccl_calls, start, {}, &NcclCall::time);
    const auto end = std::ranges::upper_bound(timeline.nccl_calls, start, {}, &NcclCall::time);
    if (end - call != std::ssize(kernels)) continue;
    for (const auto& [stream, work] : kernels) {
      const NcclKernel kernel{no_index, work->device, work->finished, &operations.at(work->config),
                              GraphKernel{start, work->stream, work->device}};
      groups.push_back({{*call++}, {kernel}});
    }
  }
  return groups;
}

// Goes through the calls, ranges and launches in the order of time.
class NcclGrouper {
 public:
  NcclGrouper(const Timeline& timeline, const ProcessInfo& process, NcclGroups& groups)
      : timeline_(timeline), found_(groups), groups_(groups.all), is_from_kineto_(is_from_kineto(process)) {
    for (const CommunicatorInfo& made : process.communicators) {
      if (made.size == 1 && made.id != 0) alone_.insert(made.id);
    }
    // Kineto's ranges of this category are PyTorch's, with names such as "nccl:all_reduce".
    for (const Slice& range : timeline.ranges) {
      if (range.category == Category::nccl_call && !is_from_kineto_) ranges_.push_back(&range);
    }
    std::ranges::stable_sort(ranges_, {}, [](const Slice* range) { return range->span.start; });
  }

  void add_launch(const Slice& call, std::vector<NcclKernel> kernels) {
    if (timeline_.names[call.name].find("GraphLaunch") != std::string::npos) {
      advance_to(call.span.end);
      ThreadCalls& thread = threads_[call.thread];
      // These were captured where that could not be seen.
      if (thread.depth == 0) close(thread);
      thread.latest = no_index;
      return tie_to_replay(std::exchange(thread.replay, {}), std::move(kernels));
    }
    advance_to(call.span.start);
    if (const Index group = group_launched_by(call, kernels[0].device); group != no_index)
      groups_[group].kernels.push_back(kernels[0]);
  }

  void finish() {
    advance_to(never);
    for (auto& [id, thread] : threads_) close(thread);
  }

 private:
  struct ThreadCalls {
    std::vector<NcclCall> pending;
    int depth = 0;            // of ncclGroupStart
    Index latest = no_index;  // its last group, which launches until this time if it has a range
    Time launches_until = -never;
    bool may_launch_later = false;
    Interval range{-never, -never};  // of its last call
    std::vector<Index> replay;       // the groups of its last launch of a graph
    Time replayed = -never;
  };

  [[nodiscard]] bool has_kernel(const NcclCall& call) const {
    if (call.peer >= 0) return !has_any(timeline_.names[call.name], {"Put", "Signal"});
    return !alone_.contains(call.communicator) && (call.bytes > 0 || ranges_.empty());
  }

  Index close(ThreadCalls& thread, Time launches_until = -never) {
    if (thread.pending.empty()) return no_index;
    thread.latest = add_group(found_, thread.pending);
    thread.pending.clear();
    thread.launches_until = launches_until;
    return thread.latest;
  }

  void add_range(const Slice& range) {
    ThreadCalls& thread = threads_[range.thread];
    const std::string& name = timeline_.names[range.name];
    if (name == "ncclGroupStart") {
      if (thread.depth++ == 0) close(thread);
    } else if (name == "ncclGroupEnd") {
      thread.depth = std::max(thread.depth - 1, 0);
      if (thread.depth == 0) close(thread, range.span.end);
    } else {
      thread.range = range.span;
    }
  }

  void add_call(const NcclCall& call) {
    ThreadCalls& thread = threads_[call.thread];
    const bool is_own_group = call.capture == 0 && thread.depth == 0 && thread.range.start == call.time;
    // The range of a call outside any group shows by itself whether it launched anything.
    const bool needs_kernel = is_from_kineto_ || has_kernel(call);
    if (!needs_kernel && !is_own_group) return;
    thread.may_launch_later = needs_kernel;
    if (call.capture != 0) {
      if (std::exchange(thread.replayed, call.time) != call.time) thread.replay.clear();
      if (thread.replay.empty() || groups_[thread.replay.back()].calls[0].group != call.group)
        thread.replay.push_back(add_group(found_, {}));
      return groups_[thread.replay.back()].calls.push_back(call);
    }
    thread.pending.push_back(call);
    if (is_own_group) close(thread, thread.range.end);
  }

  void advance_to(Time time) {
    const std::vector<NcclCall>& calls = timeline_.nccl_calls;
    while (true) {
      const bool has_call = next_call_ < calls.size() && calls[next_call_].time <= time;
      if (next_range_ < ranges_.size() &&
          ranges_[next_range_]->span.start <= (has_call ? calls[next_call_].time : time)) {
        add_range(*ranges_[next_range_++]);
      } else if (has_call) {
        add_call(calls[next_call_++]);
      } else {
        return;
      }
    }
  }

  Index group_launched_by(const Slice& call, int device) {
    // A group that is too large for one kernel has the next launched at once.
    constexpr Time same_group = 1ms;
    ThreadCalls& thread = threads_[call.thread];
    if (is_from_kineto_ && !thread.pending.empty()) return group_of_imported(call, thread);
    Index group = call.span.start <= thread.launches_until ? thread.latest : close(thread);
    // NCCL launches nothing inside a group, so the end of one was not recorded.
    thread.depth = 0;
    // Its call was made before the recording began.
    if (group == no_index && thread.range.holds(call.span.start)) return no_index;
    // A non-blocking communicator launches from a thread of its own.
    if (group == no_index) group = latest_not_launched(device);
    if (group == no_index && last_launch_ != nullptr && last_launch_->thread == call.thread &&
        call.span.start - last_launch_->span.end < same_group)
      group = last_launched_;
    last_launch_ = &call;
    return last_launched_ = group;
  }

  // An import of Kineto's gives each launch one call, with the launch's own time. Several may have the same
  // time.
  Index group_of_imported(const Slice& call, ThreadCalls& thread) {
    const Time latest = thread.pending.back().time;
    std::erase_if(thread.pending, [&](const NcclCall& one) { return one.time < latest; });
    add_group(found_, std::span(thread.pending).first(1));
    thread.pending.erase(thread.pending.begin());
    last_launch_ = &call;
    return last_launched_ = size_of(groups_) - 1;
  }

  // That of the same GPU comes first.
  Index latest_not_launched(int device) {
    std::optional<std::pair<bool, Index>> latest;
    for (auto& [id, thread] : threads_) {
      if (thread.depth == 0) close(thread);
      if (thread.latest == no_index || !thread.may_launch_later || !groups_[thread.latest].kernels.empty())
        continue;
      const std::pair own(groups_[thread.latest].calls[0].device == device, thread.latest);
      latest = std::max(latest.value_or(own), own);
    }
    return latest ? latest->second : no_index;
  }

  // A group has one kernel for each of its communicators. A replay is tied if it has just those kernels, or
  // some of those of an earlier replay that was.
  void tie_to_replay(const std::vector<Index>& replay, std::vector<NcclKernel> kernels) {
    if (replay.empty() ||
        !std::ranges::all_of(kernels, [](const NcclKernel& one) { return one.in_graph.has_value(); }))
      return;
    std::ranges::sort(kernels, {}, [](const NcclKernel& one) { return one.in_graph->node; });
    std::map<uint32_t, size_t>& places = places_[groups_[replay[0]].calls[0].capture];
    if (places.empty()) places = places_of_nodes(replay, kernels);
    for (const NcclKernel& kernel : kernels) {
      const auto place = places.find(kernel.in_graph->node);
      if (place == places.end() || place->second >= replay.size()) return;
    }
    for (const NcclKernel& kernel : kernels)
      groups_[replay[places[kernel.in_graph->node]]].kernels.push_back(kernel);
  }

  [[nodiscard]] std::map<uint32_t, size_t> places_of_nodes(const std::vector<Index>& replay,
                                                           const std::vector<NcclKernel>& kernels) const {
    std::map<uint32_t, size_t> places;
    auto kernel = kernels.begin();
    for (size_t place = 0; place < replay.size(); ++place) {
      const std::pmr::vector<NcclCall>& calls = groups_[replay[place]].calls;
      std::set<uint64_t> communicators;
      for (const NcclCall& call : calls) {
        if (!communicators.insert(call.communicator).second) continue;
        const auto fits = [&](const NcclCall& one) {
          return can_carry(*kernel->operation, timeline_.names[one.name]);
        };
        if (kernel == kernels.end() || std::ranges::none_of(calls, fits)) return {};
        places[(kernel++)->in_graph->node] = place;
      }
    }
    return places.size() == kernels.size() ? places : std::map<uint32_t, size_t>();
  }

  const Timeline& timeline_;
  NcclGroups& found_;
  std::vector<NcclGroup>& groups_;
  bool is_from_kineto_;
  std::set<uint64_t> alone_;  // the communicators of one rank
  std::vector<const Slice*> ranges_;
  size_t next_range_ = 0, next_call_ = 0;
  std::map<Index, ThreadCalls> threads_;
  const Slice* last_launch_ = nullptr;
  Index last_launched_ = no_index;
  std::map<uint32_t, std::map<uint32_t, size_t>> places_;  // by capture and node: which of its groups
};

}  // namespace

NcclGroups find_nccl_groups(const Timeline& timeline, const ProcessInfo& process) {
  NcclGroups groups;
  const std::vector<NcclKernel> kernels = nccl_kernels_of(timeline, groups.operations);
  if (process.imported && kernels.empty()) {
    groups.all = groups_without_launches(timeline, groups.operations);
    return groups;
  }
  NcclGrouper grouper(timeline, process, groups);
  for (auto first = kernels.begin(); first != kernels.end();) {
    const auto end = std::find_if(first, kernels.end(),
                                  [&](const NcclKernel& one) { return one.launch != first->launch; });
    grouper.add_launch(timeline.calls[first->launch], {first, end});
    first = end;
  }
  grouper.finish();
  return groups;
}

bool can_carry(const std::string& operation, const std::string& call) {
  constexpr std::array own_kernels{"AllReduce", "AllGather", "ReduceScatter", "Reduce", "Broadcast"};
  const auto has_own = [&](std::string_view name) { return std::ranges::count(own_kernels, name) > 0; };
  const std::string_view plain = std::string_view(call).substr(call.starts_with("nccl") ? 4 : 0);
  // An all-gather may be made of sends too.
  if (operation == "SendRecv") return !has_own(plain) || plain == "AllGather";
  return !has_own(operation) || operation == plain;
}

}  // namespace gpu_profile
