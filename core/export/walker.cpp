#include "core/export/walker.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/steps/steps.hpp"
#include "core/export/memory_counters.hpp"
#include "core/export/notes.hpp"
#include "core/export/stacks/stack_sums.hpp"
#include "core/model/samples.hpp"
#include "core/recording/operator_records.hpp"

namespace gpu_profile::exporting {
namespace {

// A rank's steps as ranges of its host, which is how PyTorch's profiler marks them.
struct HostSteps {
  Index thread = 0;
  std::vector<Interval> spans;  // each holds the launches of its step
};

HostSteps steps_between_pauses(const Timeline& timeline, const std::vector<Interval>& pauses) {
  HostSteps steps;
  for (size_t at = 1; at < pauses.size(); ++at) steps.spans.push_back({pauses[at - 1].end, pauses[at].start});
  for (const Category category : {Category::framework_range, Category::nvtx_range}) {
    const std::vector<Slice>& ranges = timeline.slices_of(category);
    const auto first = std::find_if(ranges.begin(), ranges.end(),
                                    [&](const Slice& range) { return range.span.start == pauses[0].end; });
    if (first != ranges.end()) steps.thread = first->thread;
  }
  return steps;
}

// A step runs from the first launch of the work that ends in it to that of the next step.
HostSteps steps_of_launches(const Timeline& timeline, const std::vector<Time>& edges) {
  std::vector<Interval> launched(edges.size(), {never, -never});
  HostSteps steps;
  for (const GpuWork& work : timeline.work) {
    const auto next = std::lower_bound(edges.begin(), edges.end(), work.span.end);
    if (work.launch == no_index || next == edges.begin()) continue;
    const Slice& call = timeline.calls[work.launch];
    Interval& span = launched[static_cast<size_t>(next - edges.begin() - 1)];
    if (&span == launched.data() && call.span.start < span.start) steps.thread = call.thread;
    span = {std::min(span.start, call.span.start), std::max(span.end, call.span.end)};
  }
  for (size_t step = 0; step + 1 < launched.size(); ++step) {
    const Time next = launched[step + 1].start;
    Interval span{launched[step].start, next == never ? launched[step].end : next};
    if (!steps.spans.empty()) span.start = std::max(span.start, steps.spans.back().end);
    if (span.start < span.end) steps.spans.push_back(span);
  }
  return steps;
}

HostSteps unmarked_steps(const Timeline& timeline, const RangeTree& tree,
                         const std::optional<std::string>& glob) {
  const auto marks_step = [&](const Slice& range) {
    return timeline.names[range.name].starts_with("ProfilerStep#");
  };
  if (std::any_of(timeline.ranges.begin(), timeline.ranges.end(), marks_step)) return {};
  const std::optional<Steps> steps = find_steps(timeline, tree, glob);
  if (!steps || steps->doubt) return {};
  return steps->pauses.empty() ? steps_of_launches(timeline, steps->edges())
                               : steps_between_pauses(timeline, steps->pauses);
}

class Walker {
 public:
  Walker(const Selection& selection, Sink& sink)
      : selection_(selection), timeline_(selection.rank.timeline), tree_(selection.rank.tree), sink_(sink) {
    for (const Collective& collective : selection.rank.collectives.all) {
      if (!touches(collective.span, selection.host_span) && !touches(collective.span, selection.wanted))
        continue;
      if (collective.work == no_index) {
        mpi_collectives_[{collective.span.start, collective.span.end}] = &collective;
      } else {
        kernel_collectives_[collective.work] = &collective;
      }
    }
  }

  void walk_tracks() {
    for (Index thread = 0; thread < size_of(timeline_.threads); ++thread) sink_.add_thread(thread_of(thread));
    std::set<Stream> streams;
    for (std::optional<uint64_t> last; const GpuWork& work : timeline_.work) {
      const Stream stream{work.device, work.stream};
      if (std::exchange(last, stream.key()) != stream.key()) streams.insert(stream);
    }
    for (const Stream stream : streams) sink_.add_stream(stream);
  }

  void walk_steps(const std::optional<std::string>& glob) {
    const HostSteps steps = unmarked_steps(timeline_, tree_, glob);
    for (size_t step = 0; step < steps.spans.size(); ++step) {
      if (touches(steps.spans[step], selection_.host_span))
        sink_.add_step({step, steps.spans[step], thread_of(steps.thread)});
    }
  }

  void walk_slices(const Sink::Needs& needs) {
    const std::vector<LaunchArrow> flows = needs.flows ? flows_by_call() : std::vector<LaunchArrow>();
    flows_left_ = flows;
    if (needs.slices_by_start) {
      walk_slices_by_start();
    } else {
      for (const Selection::Slices& slices : selection_.slices) {
        for (const Index index : slices.chosen) tell_slice(slices, index);
      }
    }
    sink_.end_slices();
  }

  void walk_work() {
    for (const Index index : selection_.work) tell_work(index);
    sink_.end_work();
  }

  void walk_counters() {
    const Interval span = selection_.span;
    for (const CounterTrack& track : timeline_.counters) {
      const auto is_inside = [&](const Interval& sample) { return sample.within(span).length() > Time(0); };
      const auto first = std::find_if(track.spans.begin(), track.spans.end(), is_inside);
      const std::span spans(first, std::find_if_not(first, track.spans.end(), is_inside));
      if (spans.empty()) continue;
      sink_.add_counter({track.name,
                         track.unit,
                         track.device,
                         spans,
                         {track.values.begin() + (first - track.spans.begin()), spans.size()}});
    }
    tell_memory_counters(timeline_.memory, span, sink_);
  }

  void walk_ties() {
    const auto is_inside = [&](Time time) { return touches({time, time}, selection_.host_span); };
    for (const MpiMessage& message : timeline_.mpi_messages) {
      if (is_inside(message.time)) sink_.add_message(message);
    }
    for (const StreamWait& wait : timeline_.stream_waits) {
      if (is_inside(wait.time)) sink_.add_stream_wait(wait);
    }
  }

  void walk_gpu_time() {
    std::set<uint16_t> devices;
    for (const Index index : selection_.work) devices.insert(timeline_.work[index].device);
    for (const uint16_t device : devices)
      sink_.add_gpu_time(device, partition_time(timeline_, selection_.rank.collectives, device));
  }

 private:
  // Of slices that start together, that of the earlier list comes first, so a range comes before its calls.
  void walk_slices_by_start() {
    struct Cursor {
      const Selection::Slices* slices;
      std::span<const Index> left;
    };
    const auto starts_earlier = [](const Cursor& a, const Cursor& b) {
      return a.slices->all[a.left[0]].span.start < b.slices->all[b.left[0]].span.start;
    };
    std::vector<Cursor> cursors;
    for (const Selection::Slices& slices : selection_.slices) {
      if (!slices.chosen.empty()) cursors.push_back({&slices, slices.chosen});
    }
    while (!cursors.empty()) {
      const auto next = std::min_element(cursors.begin(), cursors.end(), starts_earlier);
      tell_slice(*next->slices, next->left[0]);
      next->left = next->left.subspan(1);
      if (next->left.empty()) cursors.erase(next);
    }
  }

  void tell_slice(const Selection::Slices& slices, Index index) {
    const Slice& slice = slices.all[index];
    const Index range = slices.list == SliceList::calls ? tree_.range_of_call[index]
                        : slices.list == SliceList::ranges
                            ? tree_.parent_of[index]
                            : tree_.innermost[slice.thread].at(slice.span.start);
    SliceEvent event{timeline_.describe(slice.category),
                     name_of(slice.name),
                     slice.span,
                     slice.ended,
                     {thread_of(slice.thread), 0, name_of_range(range)}};
    arguments_.clear();
    timeline_.for_each_argument(slice, [&](const SliceArgument& argument, uint64_t value) {
      if (!argument.is_exported) return;
      switch (argument.type) {
        case ArgumentType::number: return arguments_.push_back({argument.name, value});
        case ArgumentType::text:
          return arguments_.push_back({argument.name, 0, name_of(static_cast<Index>(value))});
        case ArgumentType::correlation: event.origin.correlation = correlation_of(index);
      }
    });
    if (slice.category == Category::torch_operator) add_origin_of_operator(slice);
    event.arguments = arguments_;
    if (slices.list == SliceList::calls) event.flows = take_flows_of(index);
    if (slice.category == Category::mpi_call) {
      event.collective = part_in(mpi_collectives_, {slice.span.start, slice.span.end});
      event.communicator = timeline_.argument(slice, "communicator");
    }
    event.is_async = slice.category == Category::framework_range && timeline_.argument(slice, "async") != 0;
    sink_.add_slice(event);
  }

  // The user's line, in the form that PyTorch's profiler gives to a Python call. An operator with none has
  // that of the operator around it.
  void add_origin_of_operator(const Slice& slice) {
    const uint64_t marks = timeline_.argument(slice, "marks");
    if ((marks & recording::operator_mark::backward) != 0) arguments_.push_back({"backward", 1});
    const auto stack = static_cast<Index>(timeline_.argument(slice, "stack"));
    const auto [line, is_new] = lines_.try_emplace(stack);
    if (is_new) {
      const Stack frames = stack_at(timeline_, stack);
      if (const std::optional<size_t> own = own_frame(frames, selection_.rank.process.user_code))
        line->second = fmt::format("{}({}): {}", frames[*own].file, frames[*own].line, frames[*own].function);
    }
    if (line->second.empty()) return;
    arguments_.push_back({(marks & recording::operator_mark::entry_lines) != 0 ? "defined_at" : "line", 0,
                          Name{size_of(timeline_.names) + stack, &line->second}});
  }

  void tell_work(Index index) {
    const GpuWork& work = timeline_.work[index];
    const WorkConfig& config = timeline_.configs[work.config];
    WorkEvent event{{work.config, &config},     name_of(config.name),          work.span,     work.finished,
                    {work.device, work.stream}, origin_of_launch(work.launch), flow_to(index)};
    if (work.kind == WorkKind::communication) {
      event.collective = part_in(kernel_collectives_, index);
      event.nccl_calls = calls_carried_by(work);
    }
    sink_.add_work(event);
  }

  // CUPTI's own ids are not used, since a call of the runtime and the driver's call inside it share one.
  static uint32_t correlation_of(Index call) { return call + 1; }

  [[nodiscard]] Name name_of(Index name) const { return {name, &timeline_.names[name]}; }
  [[nodiscard]] Shared<Thread> thread_of(Index thread) const { return {thread, &timeline_.threads[thread]}; }
  [[nodiscard]] Name name_of_range(Index range) const {
    return range == no_index ? Name() : name_of(timeline_.ranges[range].name);
  }

  [[nodiscard]] Origin origin_of_launch(Index call) const {
    if (call == no_index) return {};
    return {thread_of(timeline_.calls[call].thread), correlation_of(call),
            name_of_range(tree_.range_of_call[call])};
  }

  // A GPU's clock may put work a moment before its launch, and such work gets no flow.
  [[nodiscard]] uint32_t flow_to(Index index) const {
    const GpuWork& work = timeline_.work[index];
    return work.launch != no_index && timeline_.launch_time(work) <= work.span.start ? index + 1 : 0;
  }

  [[nodiscard]] std::vector<LaunchArrow> flows_by_call() const {
    std::vector<LaunchArrow> flows;
    for (const Index index : selection_.work) {
      if (const uint32_t id = flow_to(index); id != 0) flows.push_back({timeline_.work[index].launch, id});
    }
    sort_nearly_sorted(flows, [](const LaunchArrow& a, const LaunchArrow& b) { return a.call < b.call; });
    return flows;
  }

  // The calls have to come in their order.
  std::span<const LaunchArrow> take_flows_of(Index call) {
    size_t count = 0;
    while (count < flows_left_.size() && flows_left_[count].call == call) ++count;
    return std::exchange(flows_left_, flows_left_.subspan(count)).first(count);
  }

  template <class Key>
  const CollectivePart* part_in(const std::map<Key, const Collective*>& collectives, const Key& key) {
    const auto found = collectives.find(key);
    if (found == collectives.end()) return nullptr;
    const Collective& one = *found->second;
    const auto index = static_cast<Index>(&one - selection_.rank.collectives.all.data());
    const auto first = std::ranges::lower_bound(selection_.meetings, index, {}, &MeetingPart::collective);
    const auto end = std::ranges::upper_bound(selection_.meetings, index, {}, &MeetingPart::collective);
    part_ = {
        selection_.rank.collectives.names[one.name], one.span,    one.last_arrival, one.matched, one.size,
        one.is_first_part ? one.bytes : 0,           {first, end}};
    return &part_;
  }

  std::span<const CarriedCall> calls_carried_by(const GpuWork& work) {
    const NcclLaunch* launch = timeline_.nccl_launch_of(work);
    if (launch == nullptr || launch->part > 0) return {};
    carried_.clear();
    for (Index index = launch->first; index < launch->end; ++index)
      carried_.push_back({name_of(timeline_.nccl_calls[index].name), &timeline_.nccl_calls[index]});
    return carried_;
  }

  const Selection& selection_;
  const Timeline& timeline_;
  const RangeTree& tree_;
  Sink& sink_;
  std::map<Index, const Collective*> kernel_collectives_;               // by work
  std::map<std::pair<Time, Time>, const Collective*> mpi_collectives_;  // by start and end
  std::span<const LaunchArrow> flows_left_;
  std::map<Index, std::string> lines_;  // of operators, by their stack
  // The event in hand points at these.
  std::vector<Argument> arguments_;
  std::vector<CarriedCall> carried_;
  CollectivePart part_;
};

}  // namespace

void walk(const Selection& selection, const std::optional<std::string>& step_glob, Sink& sink) {
  const Sink::Needs needs = sink.needs();
  Walker walker(selection, sink);
  walker.walk_tracks();
  if (needs.steps) walker.walk_steps(step_glob);
  walker.walk_slices(needs);
  walker.walk_work();
  walker.walk_counters();
  if (needs.clocks) tell_clocks(selection, sink);
  if (needs.gpu_time) walker.walk_gpu_time();
  if (needs.notes) tell_notes(selection, sink);
  if (needs.allocator) tell_allocator_levels(selection.rank.timeline.memory, selection.span, sink);
  if (needs.stacks) tell_stack_sums(selection, sink);
  if (needs.ties) walker.walk_ties();
  sink.finish();
}

}  // namespace gpu_profile::exporting
