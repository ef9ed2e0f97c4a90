#include "core/export/notes.hpp"

#include "core/analysis/host/lines/threads.hpp"

namespace gpu_profile::exporting {
namespace {

// Each sample lasts until the next, unless that comes so late that some are missing between them.
std::vector<HostSample> samples_end_to_end(std::span<const HostSample> taken, Interval span) {
  std::vector<HostSample> samples;
  for (size_t index = 0; index < taken.size(); ++index) {
    HostSample sample = taken[index];
    const Time next = index + 1 < taken.size() ? taken[index + 1].span.start : never;
    const Time slack = sample.has(recording::sample_mark::exact) ? Time(0) : sample.span.length();
    if (next - slack <= sample.span.end) sample.span.end = next;
    sample.span = sample.span.within(span);
    if (sample.span.length() > Time(0)) samples.push_back(sample);
  }
  return samples;
}

class NoteTeller {
 public:
  NoteTeller(const Selection& selection, Sink& sink)
      : selection_(selection), timeline_(selection.rank.timeline), sink_(sink) {}

  void tell_samples() {
    SampledThreads threads;
    threads.read(timeline_);
    for (Index thread = 0; thread < size_of(timeline_.threads); ++thread) {
      const std::vector<HostSample> samples =
          samples_end_to_end(threads.within(thread, {-never, never}), selection_.host_span);
      const std::string title = "CPU " + thread_title(timeline_.threads[thread]);
      tell_frames(title + ": stack", samples);
      tell_states(title + ": state", samples);
    }
  }

  void tell_memory() {
    for (const BlockChange& change : timeline_.memory.blocks) {
      const auto bytes = static_cast<uint64_t>(change.bytes);
      tell_instant(change.time, change.device, "allocations", change.bytes < 0 ? "free" : "allocate",
                   {{"bytes", change.bytes < 0 ? -bytes : bytes}, {"address", change.address}},
                   line_of(change.stack));
    }
    for (const PageMove& move : timeline_.memory.pages) {
      constexpr std::array names{"to the GPU", "to the host", "between GPUs", "faults of the GPU",
                                 "faults of the CPU"};
      const auto event = static_cast<size_t>(move.event);
      if (event >= names.size()) continue;
      tell_instant(move.time, move.device, "unified memory", names.at(event),
                   {{move.event < recording::PageEvent::gpu_faults ? "bytes" : "faults", move.amount},
                    {"length_ns", static_cast<uint64_t>(Interval{move.time, move.end}.length().count())}},
                   "");
    }
    if (const std::optional<Refusal>& refusal = selection_.rank.process.last_refusal) {
      tell_instant(refusal->time, static_cast<uint16_t>(refusal->device), "refusals", "out of memory",
                   {{"bytes", refusal->bytes}}, own_line(refusal->stack));
    }
  }

 private:
  // A frame lasts for as long as successive samples have it, with the same callers.
  void tell_frames(const std::string& track, const std::vector<HostSample>& samples) {
    std::vector<std::pair<Index, Interval>> frames;
    std::vector<size_t> open;
    for (const HostSample& sample : samples) {
      if (!open.empty() && frames[open[0]].second.end != sample.span.start) open.clear();
      const std::vector<Index> nodes = nodes_of_stack(timeline_, sample.stack);
      size_t kept = 0;
      for (; kept < std::min(open.size(), nodes.size()) && frames[open[kept]].first == nodes[kept]; ++kept)
        frames[open[kept]].second.end = sample.span.end;
      for (open.resize(kept); open.size() < nodes.size();) {
        frames.emplace_back(nodes[open.size()], sample.span);
        open.push_back(frames.size() - 1);
      }
    }
    for (const auto& [node, span] : frames) {
      const StackNode& frame = timeline_.stacks[node];
      const std::string& name = frame_names_.of(Shared<StackNode>{node, &frame}, [&](const StackNode& one) {
        return frame_text(
            {timeline_.names[one.function], timeline_.names[one.file], one.line, one.is_native});
      });
      const std::array arguments{Argument{"file", 0, {frame.file, &timeline_.names[frame.file]}}};
      sink_.add_note({track, frame.is_native ? "native" : "python", name, span, arguments});
    }
  }

  void tell_states(const std::string& track, const std::vector<HostSample>& samples) {
    const auto look = [](const HostSample& sample) {
      return std::tuple(sample.state, sample.has(recording::sample_mark::collects), sample.object);
    };
    for (auto sample = samples.begin(); sample != samples.end();) {
      const HostSample& first = *sample;
      Interval span = first.span;
      while (++sample != samples.end() && sample->span.start == span.end && look(*sample) == look(first))
        span.end = sample->span.end;
      const bool collects = first.has(recording::sample_mark::collects);
      if (first.state == recording::ThreadState::unknown && !collects) continue;
      std::vector<Argument> arguments;
      if (first.object != no_index)
        arguments.push_back({"on", 0, {first.object, &timeline_.names[first.object]}});
      sink_.add_note(
          {track, "state", collects ? "collecting garbage" : state_text(first.state), span, arguments});
    }
  }

  void tell_instant(Time time, uint16_t device, std::string_view track, const std::string& name,
                    std::vector<Argument> arguments, const std::string& line) {
    if (!selection_.host_span.holds(time)) return;
    if (!line.empty()) arguments.push_back({"line", 0, {no_index, &line}});
    sink_.add_note({fmt::format("GPU {} {}", device, track), "memory", name, {time, time}, arguments});
  }

  [[nodiscard]] std::string own_line(const Stack& stack) const {
    const std::optional<size_t> own = own_frame(stack, selection_.rank.process.user_code);
    return own ? frame_text(stack[*own]) : "";
  }

  const std::string& line_of(Index stack) {
    return lines_.of(Shared<Index>{stack, &stack},
                     [&](Index node) { return own_line(stack_at(timeline_, node)); });
  }

  const Selection& selection_;
  const Timeline& timeline_;
  Sink& sink_;
  Memo<std::string> frame_names_, lines_;  // by stack
};

}  // namespace

void tell_notes(const Selection& selection, Sink& sink) {
  NoteTeller teller(selection, sink);
  teller.tell_samples();
  teller.tell_memory();
}

void tell_clocks(const Selection& selection, Sink& sink) {
  // A GPU is read four times a second, but not while it is idle.
  constexpr Time longest_reading = 500ms;
  static const std::string clock = "SM clock", megahertz = "MHz", throttled = "throttled", no_unit;
  for (const auto& [device, readings] : selection.rank.timeline.clocks) {
    std::vector<Interval> spans;
    std::vector<float> clocks, throttlings;
    for (size_t index = 0; index < readings.size(); ++index) {
      const GpuClock& reading = readings[index];
      const Time next = index + 1 < readings.size() ? readings[index + 1].time : never;
      const Interval span =
          Interval{reading.time, std::min(next, reading.time + longest_reading)}.within(selection.span);
      if (span.length() == Time(0)) continue;
      spans.push_back(span);
      clocks.push_back(static_cast<float>(reading.sm_clock_mhz));
      throttlings.push_back(reading.throttling != 0 ? 1 : 0);
    }
    if (spans.empty()) continue;
    sink.add_counter({clock, megahertz, static_cast<uint16_t>(device), spans, clocks});
    if (std::ranges::max(throttlings) > 0)
      sink.add_counter({throttled, no_unit, static_cast<uint16_t>(device), spans, throttlings});
  }
}

}  // namespace gpu_profile::exporting
