#include "core/load/load_timeline.hpp"

#include <cmath>
#include <unordered_map>

#include "core/load/memory_limit.hpp"
#include "core/load/memory_rows.hpp"
#include "core/load/nccl_launches.hpp"
#include "core/load/spill.hpp"
#include "core/load/stack_loader.hpp"
#include "core/load/stream_waits.hpp"
#include "core/load/timeline_pieces.hpp"
#include "core/model/arena.hpp"
#include "core/model/automatic_ranges.hpp"
#include "core/model/samples.hpp"
#include "core/recording/reader.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

using recording::Edge;
using recording::Id;
using recording::Memory;
using recording::Progress;

// The recording is read this far beyond both ends of what is wanted, since work may have been launched long
// before it runs.
constexpr Time reading_margin = 5s;
// NVTX is recorded a moment before the tracing counts as begun, which is at most this long.
constexpr Time earliest_event = 1s;
// What is kept whole may take one part in this many of a timeline's memory, before it goes to disk.
constexpr size_t whole_parts = 8;
// A name takes as much memory as this many events. Beyond a piece's worth, those of emit_nvtx lose their
// numbers.
constexpr size_t numbered_name_parts = 8;
// A counter's last samples, and the last rows about memory, may be written this long after the mark that says
// that the recording is whole.
constexpr Time sample_delay = 500ms;
// Each reading of a counter places its samples anew, a little apart from the last. A gap that is less than
// one part in this many of a sample's length is closed.
constexpr int sample_gap_parts = 20;
// No real sample is longer, and the sums of forged ones must not overflow.
constexpr Time longest_sample = 1h;
// A thread's next sample that comes after this many of its usual periods follows a pause in the sampling.
constexpr int latest_next_sample = 4;

std::string copy_name(const recording::Copy& copy) {
  constexpr std::array places{"unknown", "pageable", "pinned", "device", "managed", "peer", "fill", "host"};
  const auto place = [&](Memory memory) {
    return static_cast<size_t>(memory) < places.size() ? places[static_cast<size_t>(memory)] : places[0];
  };
  return copy.from == Memory::fill ? "[memset]"
                                   : std::string("[copy ") + place(copy.from) + " to " + place(copy.to) + "]";
}

template <class Key, class Map>
Index index_in(Map& known, const Key& key, const auto& add) {
  const auto [found, is_new] = known.try_emplace(key);
  if (is_new) found->second = add();
  return found->second;
}

// A map with a small table in front of it, for the ids that are in use at a time.
template <class Value>
class IdMap {
 public:
  // An id that is not known gets what `make` returns.
  const Value& get(Id id, const auto& make) {
    auto& [key, value] = recent_[id % recent_.size()];
    if (key != id + uint64_t{1}) [[unlikely]] {
      const auto known = all_.find(id);
      set(id, known != all_.end() ? known->second : make());
    }
    return value;
  }

  void set(Id id, const Value& value) { recent_[id % recent_.size()] = {id + uint64_t{1}, all_[id] = value}; }
  void erase_if(const auto& is_erased) { std::erase_if(all_, is_erased); }

 private:
  // This holds the kernels of a typical step, and still fits in the CPU's first cache.
  static constexpr size_t recent_ids = 512;

  std::unordered_map<Id, Value> all_;
  std::array<std::pair<uint64_t, Value>, recent_ids> recent_{};
};

// A large list grows by more than push_back would, since room that is never used costs no memory, and copying
// does. Under a MemoryLimit all room counts.
template <class Event>
void make_room(std::vector<Event>& events, size_t added) {
  const size_t needed = events.size() + added;
  if (needed > events.capacity())
    events.reserve(MemoryLimit::current() != nullptr ? needed * 3 / 2 : needed * 4);
}

// The stretch of tracing that holds `time`, or else the next.
const Interval* traced_at(const ProcessInfo& process, Time time) {
  const auto next = std::upper_bound(process.traced.begin(), process.traced.end(), time,
                                     [](Time at, const Interval& one) { return at < one.end; });
  return next == process.traced.end() ? nullptr : &*next;
}

// What is kept whole takes as much memory, by the end of the analysis, as this many events in pieces.
size_t weight_of_whole(const Timeline& timeline) {
  constexpr size_t of_range = 2, of_message = 8;
  return of_range * (timeline.ranges.size() + timeline.slices_of(Category::framework_range).size()) +
         of_message * (timeline.nccl_calls.size() + timeline.mpi_messages.size());
}

class Loader {
 public:
  Loader(const ProcessRecording& source, const ProcessInfo& process) : source_(source), process_(process) {
    timeline_.window = {-never, never};
  }

  // Leaves out what is kept whole, such as ranges and NCCL's calls, since the outline has that already.
  void read_only_pieces_of(const Timeline& outline) {
    only_pieces_ = true;
    for (const Thread& thread : outline.threads) thread_of(thread.id, thread.child);
  }

  // Returns the last piece, with its launches not linked yet. Past `most_events`, the pieces before it go to
  // `take`.
  Timeline read(Interval wanted, size_t most_events, size_t piece_events,
                const std::function<void(Timeline&)>& take) && {
    read_chunks(wanted, most_events, piece_events, take);
    add_mpi_communicators();
    stream_waits_.time_marks(timeline_.calls);
    timeline_.stream_waits = std::move(stream_waits_).finish();
    return std::move(timeline_);
  }

 private:
  // An imported trace has the launches of its own work.
  [[nodiscard]] Time margin() const { return process_.imported ? 0s : reading_margin; }

  // The last one before the margin, or before the tracing of what is wanted began.
  EntryPoint entry_for(Time start) {
    const Interval* traced = traced_at(process_, start);
    const Time began = traced == nullptr ? -never : std::min(start, traced->start);
    const std::vector<EntryPoint>& points = source_.entry_points;
    const auto found = std::find_if(points.rbegin(), points.rend(), [&](const EntryPoint& point) {
      return clock_(point.written) < start - margin() ||
             clock_(point.last_event_before) < began - earliest_event;
    });
    return found == points.rend() ? EntryPoint() : *found;
  }

  void read_chunks(Interval wanted, size_t most_events, size_t piece_events,
                   const std::function<void(Timeline&)>& take) {
    const EntryPoint entry = entry_for(wanted.start);
    const size_t most_whole = most_events / whole_parts;
    if (most_events != SIZE_MAX) most_numbered_names_ = piece_events / numbered_name_parts;
    bool has_cut = false;
    for (size_t file = entry.file; file < source_.paths.size(); ++file) {
      recording::Reader reader(source_.paths[file]);
      if (file == entry.file && entry.offset != 0) reader.go_to({entry.offset, entry.sequence});
      while (reader.next()) {
        const recording::ChunkHeader& header = reader.header();
        if ((header.flags & recording::chunk_stands_alone) != 0) forget_old_strings();
        add(reader.tables());
        timeline_.lacks_chunks |= reader.damage().lost_chunks > 0;
        const size_t whole = weight_of_whole(timeline_);
        if (whole > most_whole) allow_spilling(source_.folder());
        if (header.whole_until == 0) continue;
        if (clock_(header.whole_until) > wanted.end + margin()) return;
        const size_t events = events_in_pieces(timeline_);
        if (events <= most_events && (has_cut || events <= piece_events || whole <= most_whole)) continue;
        stream_waits_.time_marks(timeline_.calls);
        const bool has_late_rows = !timeline_.counters.empty() || timeline_.memory.size() > 0;
        take_piece(timeline_, clock_(header.whole_until) - (has_late_rows ? sample_delay : 0ms), take);
        most_events = 2 * events_in_pieces(timeline_) + piece_events;
        if (!std::exchange(has_cut, true)) give_back_room();
      }
    }
  }

  // The first piece is far larger than the others.
  void give_back_room() {
    timeline_.work.shrink_to_fit();
    timeline_.calls.shrink_to_fit();
    for (auto& [category, slices] : timeline_.own_lists) {
      if (timeline_.describe(category).kept == Kept::in_pieces) slices.shrink_to_fit();
    }
  }

  // No later row uses them. Ids rise, and one more generation is spared than the format demands.
  void forget_old_strings() {
    const auto is_old = [&](const auto& entry) { return entry.first <= last_old_string_; };
    std::erase_if(strings_, is_old);
    names_by_id_.erase_if(is_old);
    for (const auto& [id, text] : strings_) last_old_string_ = std::max(last_old_string_, id);
  }

  void add(const recording::Batch& batch) {
    for (const auto& string : batch.rows<recording::String>()) strings_[string.id] = string.text;
    for (const auto& stream : batch.rows<recording::Stream>()) streams_.set(stream.id, stream);
    for (const auto& config : batch.rows<recording::LaunchConfig>())
      configs_.set(config.id, kernel_config(config));
    make_room(timeline_.work, batch.rows<recording::Kernel>().size() + batch.rows<recording::Copy>().size());
    for (const auto& kernel : batch.rows<recording::Kernel>())
      add_work(kernel, kernel.merged > 0 ? run_config(kernel)
                                         : configs_.get(kernel.config, [&] { return kernel_config({}); }));
    for (const auto& copy : batch.rows<recording::Copy>()) add_work(copy, copy_config(copy));
    add_slices(Category::cuda_call, batch.rows<recording::CudaCall>(),
               [](const auto& call, Slice& slice) { slice.correlation = call.correlation; });
    for (const auto& sample : batch.rows<recording::CounterSample>()) add_sample(sample);
    stacks_.add_frames(batch.rows<recording::Frame>());
    for (const auto& sample : batch.rows<recording::ThreadSample>()) add_thread_sample(sample);
    add_slices(
        Category::torch_operator, batch.rows<recording::Operator>(), [&](const auto& row, Slice& slice) {
          arguments_.set(slice, {name_of(row.inputs), stacks_.stack_of(row.python), row.marks}, timeline_);
        });
    add_slices(Category::library_call, batch.rows<recording::LibraryCall>(), [](const auto&, Slice&) {});
    add_memory_rows(batch, source_.clock, stacks_, timeline_.memory);
    if (only_pieces_) return;
    for (const auto& edge : batch.rows<recording::RangeEdge>()) add_edge(edge);
    for (const auto& call : batch.rows<recording::NcclCall>()) add_nccl_call(call);
    for (const auto& message : batch.rows<recording::MpiMessage>()) add_mpi_message(message);
    for (const auto& mark : batch.rows<recording::EventMark>())
      mark.called != 0 ? stream_waits_.add_mark(clock_(mark.called), mark)
                       : stream_waits_.add_untimed_mark(mark);
    for (const auto& wait : batch.rows<recording::EventWait>())
      stream_waits_.add_wait(clock_(wait.time), wait);
    for (const auto& reading : batch.rows<recording::ClockReading>()) add_clock(reading);
    for (const auto& call : batch.rows<recording::ReplayedCall>())
      add_nccl_call(call, call.capture, call.group);
    for (const auto& kernel : batch.rows<recording::Kernel>()) {
      if (kernel.node == 0) continue;
      const recording::Stream& stream = streams_.get(kernel.stream, [] { return recording::Stream(); });
      timeline_.graph_kernels.push_back(
          {clock_(kernel.start), stream.number, static_cast<uint16_t>(stream.device), kernel.node});
    }
  }

  // Makes a slice of each row, which has a `start`, a `duration`, a `name` and a `thread`.
  template <class Row>
  void add_slices(Category category, const std::vector<Row>& rows, const auto& set_arguments) {
    if (rows.empty() || (only_pieces_ && timeline_.describe(category).kept == Kept::whole)) return;
    std::vector<Slice>& slices = timeline_.list_of(category);
    make_room(slices, rows.size());
    for (const Row& row : rows) {
      // It is filled in place, since copying a slice whose bit fields were just set stalls the processor.
      Slice& slice = slices.emplace_back();
      slice.span = span_of(row);
      slice.name = name_of(row.name);
      slice.thread = thread_of(row.thread);
      slice.category = category;
      set_arguments(row, slice);
    }
  }

  Interval span_of(const auto& event) {
    const Time start = clock_(event.start);
    return {start, std::max(start, clock_(event.start + event.duration))};
  }

  Index name_of(const std::string& text) {
    return index_in(names_, text, [&] {
      timeline_.names.push_back(text);
      return size_of(timeline_.names) - 1;
    });
  }

  Index name_of(Id id) {
    return names_by_id_.get(id, [&] { return name_of(strings_[id]); });
  }

  Index name_of_range(Id id) {
    if (timeline_.names.size() < most_numbered_names_) return name_of(id);
    return names_by_id_.get(id, [&] {
      const std::string& text = strings_[id];
      return name_of(is_automatic_range(text) ? without_op_numbers(text) : text);
    });
  }

  Index thread_of(uint32_t id, uint32_t child = 0) {
    return threads_.get(id, [&] {
      timeline_.threads.push_back(
          {id, field(source_.thread_names, std::to_string(id)), std::cmp_equal(id, process_.pid), child});
      return size_of(timeline_.threads) - 1;
    });
  }

  Index config_of(const WorkConfig& config) {
    const std::string bytes(reinterpret_cast<const char*>(&config.launch), sizeof config.launch);
    return index_in(known_configs_, std::pair(config.name, bytes), [&] {
      timeline_.configs.push_back(config);
      return size_of(timeline_.configs) - 1;
    });
  }

  Index kernel_config(recording::LaunchConfig config) {
    const std::string& mangled = strings_[config.name];
    const auto [known, is_new] = kernels_.try_emplace(mangled);
    if (is_new) {
      const std::string name = mangled.empty() ? "[name lost]" : demangle(mangled);
      known->second = {name_of(name),
                       is_communication_kernel(name) ? WorkKind::communication : WorkKind::compute};
    }
    config.id = config.name = 0;
    return config_of({known->second.first, known->second.second, config});
  }

  Index copy_config(const recording::Copy& copy) {
    return index_in(copies_, std::tuple(copy.bytes, copy.from, copy.to), [&] {
      timeline_.configs.push_back(
          {name_of(copy_name(copy)), WorkKind::copy, {}, copy.bytes, copy.from, copy.to});
      return size_of(timeline_.configs) - 1;
    });
  }

  Index run_config(const recording::Kernel& run) {
    return index_in(runs_, std::pair(run.merged, run.threads), [&] {
      timeline_.configs.push_back({.name = name_of("[kernels]"), .bytes = run.threads, .merged = run.merged});
      return size_of(timeline_.configs) - 1;
    });
  }

  void add_work(const recording::GpuEvent& event, Index config) {
    const Interval span = span_of(event);
    if (event.progress == Progress::queued)
      return timeline_.never_started.push_back({span.start, config, event.correlation});
    const recording::Stream& stream = streams_.get(event.stream, [] { return recording::Stream(); });
    timeline_.work.push_back({span, config, event.correlation, stream.number,
                              static_cast<uint16_t>(stream.device), timeline_.configs[config].kind,
                              event.progress == Progress::finished});
  }

  // The category of the ranges in an NVTX domain. It has to be one that is kept whole.
  [[nodiscard]] Category category_of_domain(const std::string& domain) const {
    if (domain == "NCCL") return Category::nccl_call;
    if (domain == recording::mpi_domain_name && process_.mpi == "traced") return Category::mpi_call;
    if (domain == recording::torch_domain || domain == recording::async_torch_domain)
      return Category::framework_range;
    return Category::nvtx_range;
  }

  void add_edge(const recording::RangeEdge& edge) {
    if (edge.edge == Edge::mark) return;
    const bool nests = edge.edge == Edge::push || edge.edge == Edge::pop;
    // PyTorch's ranges are numbered apart from those of NVTX.
    const Category category = category_of_domain(strings_[edge.domain]);
    const std::tuple key(nests ? edge.thread : uint32_t{category == Category::framework_range},
                         nests ? name_of(edge.domain) : no_index, edge.pairing);
    const Time time = clock_(edge.time);
    if (const auto open = open_ranges_.extract(key)) {
      Slice& range = timeline_.list_of(open.mapped().category)[open.mapped().index];
      // A second push at one depth means that the pop was not recorded.
      range.ended = edge.edge == Edge::pop || edge.edge == Edge::end;
      range.span.end = std::max(range.span.start, time);
      if (range.category == Category::framework_range && timeline_.threads[range.thread].id != edge.thread)
        arguments_.set(range, {1}, timeline_);
    }
    if (edge.edge != Edge::push && edge.edge != Edge::start) return;
    // What MPI calls of its own is part of the outer call.
    if (category == Category::mpi_call && edge.pairing != 0) return;
    std::vector<Slice>& slices = timeline_.list_of(category);
    open_ranges_[key] = {category, size_of(slices)};
    slices.push_back({.span = {time, std::max(time, process_.alive.end)},
                      .name = name_of_range(edge.name),
                      .thread = thread_of(edge.thread),
                      .category = category,
                      .ended = false});
    if (strings_[edge.domain] == recording::async_torch_domain) arguments_.set(slices.back(), {1}, timeline_);
  }

  // A collective of MPI has such a row too, which gives its communicator.
  void add_nccl_call(const recording::NcclCall& call, uint32_t capture = 0, uint32_t group = 0) {
    if (strings_[call.name].starts_with("MPI_")) {
      mpi_communicators_[clock_(call.time)] = call.communicator;
      return;
    }
    timeline_.nccl_calls.push_back({clock_(call.time), name_of(call.name), thread_of(call.thread),
                                    call.communicator, call.sequence, call.bytes, call.peer, false,
                                    static_cast<uint16_t>(call.gpu) - 1, call.on_other_gpus, capture, group,
                                    call.root});
  }

  void add_mpi_message(const recording::MpiMessage& row) {
    const Time counted_since = source_.clock(row.counted_since),
               posted = clock_(row.time - row.posted_before);
    timeline_.mpi_messages.push_back({clock_(row.time), posted, counted_since, row.communicator, row.channel,
                                      row.sequence, row.bytes, static_cast<int>(row.size & INT32_MAX),
                                      row.role, row.completes != 0});
  }

  void add_clock(const recording::ClockReading& row) {
    const Time time = source_.clock.from_monotonic(std::clamp(Time(row.monotonic_ns), Time(0), never / 4));
    std::vector<GpuClock>& clocks = timeline_.clocks[row.device];
    if (clocks.empty() || clocks.back().time < time)
      clocks.push_back({time, row.sm_clock_mhz, row.throttling});
  }

  // This is left to the end, since a call's row and its range need not be in the same chunk.
  void add_mpi_communicators() {
    if (mpi_communicators_.empty()) return;
    for (Slice& call : timeline_.list_of(Category::mpi_call)) {
      if (call.category != Category::mpi_call) continue;
      if (const auto found = mpi_communicators_.find(call.span.start); found != mpi_communicators_.end())
        arguments_.set(call, {found->second}, timeline_);
    }
  }

  void add_sample(const recording::CounterSample& sample) {
    const Index index = index_in(counters_, std::pair(name_of(sample.name), sample.device), [&] {
      timeline_.counters.push_back({strings_[sample.name], strings_[sample.unit], sample.counter_kind,
                                    static_cast<uint16_t>(sample.device)});
      return size_of(timeline_.counters) - 1;
    });
    CounterTrack& track = timeline_.counters[index];
    const Time start = source_.clock.from_monotonic(std::clamp(Time(sample.start_ns), Time(0), never / 4));
    Interval span{start, start + std::clamp<Time>(Time(sample.duration_ns), Time(0), longest_sample)};
    if (!track.spans.empty() && span.start < track.spans.back().end + span.length() / sample_gap_parts)
      span.start = track.spans.back().end;
    if (span.length() == Time(0) || !std::isfinite(sample.value())) return;
    track.spans.push_back(span);
    track.values.push_back(sample.value());
  }

  // A sample lasts until its thread's next, so that they neither overlap nor leave out time.
  void add_thread_sample(const recording::ThreadSample& row) {
    const Index stack = stacks_.stack_of(row);
    Slice slice{.span = span_of(row),
                .name = stack != 0 ? timeline_.stacks[stack].function : name_of(state_text(row.state)),
                .thread = thread_of(row.thread, row.child),
                .category = Category::sample};
    arguments_.set(
        slice, {stack, static_cast<uint64_t>(row.state), row.marks, name_of(row.object), row.ran, row.queued},
        timeline_);
    std::vector<Slice>& samples = timeline_.list_of(Category::sample);
    if ((row.marks & (recording::sample_mark::call_site | recording::sample_mark::exact)) == 0) {
      const auto [latest, is_first] = latest_samples_.try_emplace(slice.thread);
      const auto [index, start] = std::exchange(latest->second, {size_of(samples), slice.span.start});
      // It is gone, or elsewhere, if a piece has been taken since.
      if (!is_first && index < size_of(samples) && samples[index].span.start == start &&
          samples[index].thread == slice.thread && slice.span.start >= start &&
          slice.span.start - start < latest_next_sample * samples[index].span.length())
        samples[index].span.end = slice.span.start;
    }
    samples.push_back(slice);
  }

  struct OpenRange {
    Category category{};
    Index index = 0;  // in the list of that category
  };

  const ProcessRecording& source_;
  const ProcessInfo& process_;
  RunningClock clock_{source_.clock};
  bool only_pieces_ = false;
  size_t most_numbered_names_ = SIZE_MAX;
  Id last_old_string_ = 0;
  // By the recording's ids.
  std::unordered_map<Id, std::string> strings_;
  IdMap<recording::Stream> streams_;
  IdMap<Index> configs_, names_by_id_, threads_;

  std::unordered_map<std::string, Index> names_;
  std::unordered_map<std::string, std::pair<Index, WorkKind>> kernels_;  // by mangled name
  std::map<std::pair<Index, std::string>, Index> known_configs_;
  std::map<std::tuple<uint64_t, Memory, Memory>, Index> copies_;
  std::map<std::pair<uint32_t, uint64_t>, Index> runs_;
  std::map<std::pair<Index, uint32_t>, Index> counters_;                    // by name and device
  std::map<std::tuple<uint32_t, Index, uint64_t>, OpenRange> open_ranges_;  // by thread, domain and pairing
  Arena arena_;
  std::pmr::map<Time, uint64_t> mpi_communicators_{&arena_};          // by the start of the call
  std::unordered_map<Index, std::pair<Index, Time>> latest_samples_;  // by thread: its place and its start
  StreamWaitFinder stream_waits_;
  ArgumentStore arguments_;
  Timeline timeline_;
  StackLoader stacks_{timeline_.stacks, strings_, [this](const std::string& text) { return name_of(text); }};
};

// A slice whose end was not recorded lasts no longer than the tracing did. Calls always have an end.
void end_open_slices(Timeline& timeline, const ProcessInfo& process) {
  timeline.for_each_list([&](SliceList list, std::vector<Slice>& slices) {
    if (list == SliceList::calls) return;
    for (Slice& slice : slices) {
      if (const Interval* traced = slice.ended ? nullptr : traced_at(process, slice.span.start))
        slice.span.end = std::min(slice.span.end, traced->end);
    }
  });
}

// Work that is missing before the last launch of any finished work is no more than a hole.
Time untimed_from(const Timeline& timeline, const ProcessInfo& process) {
  Time from = process.untimed.count > 0 ? process.untimed.since : process.ended ? never : process.whole_until;
  // The ranges go on after CUPTI has failed, and their steps would seem to have no GPU work.
  for (const auto& [kind, text] : process.problems) {
    if (kind.starts_with("cupti-")) from = -never;
  }
  if (from == never && timeline.never_started.empty()) return never;
  Time last_timed = -never;
  for (const GpuWork& work : timeline.work) last_timed = std::max(last_timed, timeline.launch_time(work));
  for (const auto& [correlation, launched] : timeline.launches_of_abandoned()) {
    if (launched > last_timed) from = std::min(from, launched);
  }
  return std::max(from, last_timed + 1ns);
}

}  // namespace

Timeline load_timeline(const ProcessRecording& source, const ProcessInfo& process, Interval wanted,
                       const OutlinePlan& plan) {
  Outliner outliner(plan);
  Timeline timeline =
      Loader(source, process).read(wanted, plan.most_events, plan.piece_events(), [&](const Timeline& piece) {
        outliner.add(piece);
      });
  std::move(outliner).finish(timeline);
  link_launches(timeline);
  timeline.untimed_from = untimed_from(timeline, process);
  // NVTX is recorded a moment before CUPTI is, and the calls of that moment have no kernels.
  std::erase_if(timeline.nccl_calls, [&](const NcclCall& call) {
    const Interval* traced = traced_at(process, call.time);
    return traced != nullptr && call.time < traced->start;
  });
  std::stable_sort(timeline.nccl_calls.begin(), timeline.nccl_calls.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  join_nccl_calls(timeline, process);
  end_open_slices(timeline, process);
  sort_work_and_slices(timeline);
  return timeline;
}

void load_pieces(const ProcessRecording& source, const ProcessInfo& process, Interval wanted,
                 const Timeline& outline, size_t piece_events, const std::function<void(Timeline&)>& take) {
  Loader loader(source, process);
  loader.read_only_pieces_of(outline);
  Timeline last = std::move(loader).read(wanted, piece_events, piece_events, take);
  sort_work_and_slices(last);
  link_launches(last);
  take(last);
}

}  // namespace gpu_profile
