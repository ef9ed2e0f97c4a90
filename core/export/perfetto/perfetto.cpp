#include "core/export/perfetto/perfetto.hpp"

#include "core/export/arguments.hpp"
#include "core/export/perfetto/counters.hpp"
#include "core/export/perfetto/lanes.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

// Perfetto drops slices that lie more than 255 deep.
constexpr size_t deepest_on_thread = 250;

// The host's slices come before the work, so a flow leaves before it arrives where both have the same time.
class PerfettoSink : public Sink {
 public:
  PerfettoSink(Output output, const ExportedRank& rank, Interval span, Time origin)
      : output_(std::move(output)),
        packets_(output_, static_cast<uint32_t>(number(rank.identity.rank) + 1),
                 fmt::format("rank {} ({}, pid {})", number(rank.identity.rank), rank.process.host,
                             rank.process.pid),
                 origin),
        counters_(packets_, span),
        rank_(rank.identity.rank) {
    // The commonest category gets the first id.
    category_of(slice_categories[static_cast<size_t>(Category::cuda_call)]);
  }

  [[nodiscard]] Needs needs() const override {
    return {.slices_by_start = true, .flows = true, .gpu_time = true, .clocks = true, .notes = true};
  }

  void add_thread(Shared<Thread> thread) override {
    threads_.emplace_back(packets_, track_name(*thread), deepest_on_thread);
  }

  void add_stream(Stream stream) override {
    streams_.try_emplace(stream, packets_, fmt::format("GPU {} stream {}", stream.device, stream.number), 1);
  }

  void add_slice(const SliceEvent& slice) override {
    label_.category = category_of(slice.category);
    label_.name = names_.of(slice.name, [&](const std::string& name) { return packets_.name(name); });
    label_.arguments.clear();
    if (!slice.ended) add_argument(label_, "unfinished", 1);
    for (const Argument& argument : slice.arguments) add_argument(label_, argument);
    label_.meetings_at_start.clear();
    label_.meetings_at_end.clear();
    if (slice.collective != nullptr) describe(*slice.collective);
    label_.flows_out.clear();
    for (const LaunchArrow& flow : slice.flows) label_.flows_out.push_back(flow.id);
    const Packets::Track track = lanes_of(slice).add(slice.span, label_);
    if (slice.collective != nullptr) add_parts(track, slice.span, *slice.collective);
  }

  void end_slices() override {
    for (Lanes& lanes : threads_) lanes.finish();
    for (auto& [key, lanes] : own_tracks_) lanes.finish();
    mpi_.finish();
  }

  void add_work(const WorkEvent& work) override {
    label_ = configs_.of(work.config, [&](const WorkConfig& config) { return label_of(config, *work.name); });
    if (work.flow != 0) label_.flow_in = work.flow;
    if (!work.finished) add_argument(label_, "unfinished", 1);
    const CollectivePart* const collective = work.collective;
    if (collective != nullptr) {
      add_argument(label_, "collective", std::string(collective->name));
      describe(*collective);
    }
    const Packets::Track track = streams_.at(work.stream).add(work.span, label_);
    if (collective != nullptr) add_parts(track, work.span, *collective);
    counters_.note_work(work);
  }

  void end_work() override {
    for (auto& [stream, lanes] : streams_) lanes.finish();
  }

  void add_counter(const CounterEvent& counter) override { counters_.add_samples(counter); }
  void add_gpu_time(uint16_t device, const Partition& partition) override {
    counters_.add_gpu(device, partition);
  }
  void add_note(const NoteEvent& note) override {
    label_ = {packets_.category(note.category), packets_.name(note.name)};
    for (const Argument& argument : note.arguments) add_argument(label_, argument);
    notes_.try_emplace(note.track, packets_, note.track, deepest_on_thread)
        .first->second.add(note.span, label_);
  }

  void finish() override {
    for (auto& [track, lanes] : notes_) lanes.finish();
    output_.finish();
  }

 private:
  static std::string track_name(const Thread& thread) { return "CPU " + thread_title(thread); }

  Packets::Category category_of(const CategoryDescription& category) {
    return categories_.of(Shared<std::string_view>{static_cast<Index>(category.category), &category.name},
                          [&](std::string_view name) { return packets_.category(name); });
  }

  Lanes& lanes_of(const SliceEvent& slice) {
    // CUDA calls may lie in a call of MPI, where they would cross its parts.
    if (slice.collective != nullptr) return mpi_;
    const Shared<Thread> thread = slice.origin.thread;
    if (slice.category.list != SliceList::own) return threads_[thread.id];
    // Nothing says that such slices nest with ranges and calls, so each category has a track of its own.
    const std::pair key(thread.id, slice.category.category);
    if (const auto known = own_tracks_.find(key); known != own_tracks_.end()) return known->second;
    const std::string name = fmt::format("{}: {}", track_name(*thread), slice.category.name);
    return own_tracks_.try_emplace(key, packets_, name, deepest_on_thread).first->second;
  }

  // A collective's flow goes through its ranks in the order in which they arrive. A message's ends where the
  // receive does, since that may begin before the send.
  void describe(const CollectivePart& collective) {
    for_each_argument_of(collective, [&](const Argument& argument) { add_argument(label_, argument); });
    for (const MeetingPart& part : collective.meetings) {
      if (part.kind != MeetingPart::Kind::collective && part.peer_rank == rank_) continue;
      if (part.kind != MeetingPart::Kind::receive && part.begins)
        label_.meetings_at_start.push_back(part.meeting);
      if (part.kind == MeetingPart::Kind::receive && part.ends)
        label_.meetings_at_end.push_back(part.meeting);
    }
  }

  // Puts the wait and the transfer into the slice that has just begun.
  void add_parts(Packets::Track track, Interval span, const CollectivePart& collective) {
    if (!collective.matched) return;
    const Time arrival = std::clamp(collective.last_arrival, span.start, span.end);
    const auto add_part = [&](const char* category, const char* name, Interval part) {
      if (part.length() == Time(0)) return;
      packets_.begin(track, part.start, {packets_.category(category), packets_.name(name)});
      packets_.end(track, part.end);
    };
    add_part("wait", "waiting for other ranks", {span.start, arrival});
    add_part("transfer", "transfer", {arrival, span.end});
  }

  Packets::SliceLabel label_of(const WorkConfig& config, const std::string& name) {
    const bool is_copy = config.kind == WorkKind::copy;
    const std::string short_name = is_copy ? name : shorten_kernel_name(name);
    Packets::SliceLabel label{packets_.category(category_name(config)), packets_.name(short_name)};
    if (short_name != name) add_argument(label, "full_name", name);
    if (is_copy) {
      add_argument(label, "bytes", config.bytes);
    } else if (config.merged > 0) {
      add_argument(label, "kernels", config.merged);
    } else {
      const recording::LaunchConfig& launch = config.launch;
      add_argument(label, "grid", fmt::format("{}, {}, {}", launch.grid_x, launch.grid_y, launch.grid_z));
      add_argument(label, "block", fmt::format("{}, {}, {}", launch.block_x, launch.block_y, launch.block_z));
      add_argument(label, "registers", launch.registers);
      add_argument(label, "shared_bytes", launch.shared_bytes);
    }
    return label;
  }

  void add_argument(Packets::SliceLabel& label, std::string_view key, uint64_t number) {
    label.arguments.push_back({packets_.key(key), number});
  }

  void add_argument(Packets::SliceLabel& label, std::string_view key, const std::string& text) {
    label.arguments.push_back({packets_.key(key), packets_.text(text)});
  }

  void add_argument(Packets::SliceLabel& label, const Argument& argument) {
    argument.text ? add_argument(label, argument.name, *argument.text)
                  : add_argument(label, argument.name, argument.number);
  }

  Output output_;
  Packets packets_;
  PerfettoCounters counters_;
  Rank rank_;
  Memo<Packets::Category> categories_;
  Memo<Packets::Name> names_;
  Memo<Packets::SliceLabel> configs_;
  std::vector<Lanes> threads_;
  std::map<std::pair<Index, Category>, Lanes> own_tracks_;  // by thread and category
  std::map<Stream, Lanes> streams_;
  std::map<std::string, Lanes> notes_;  // by track
  Lanes mpi_{packets_, "CPU in MPI", 1};
  Packets::SliceLabel label_;  // of the event in hand; it is kept for its memory
};

class PerfettoTrace : public Exporter {
 public:
  PerfettoTrace(const ExportedJob& job, const Draft& draft)
      : job_(job), parts_(draft), origin_(job.origin()) {}

  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) override {
    return std::make_unique<PerfettoSink>(parts_.open(rank.identity.rank), rank, span, origin_);
  }
  void finish() override {
    if (!job_.marks.empty()) write_marks(parts_.open(Rank{-1}));
    parts_.join("");
  }

 private:
  // Perfetto shows tracks that belong to no process above all others.
  void write_marks(Output output) const {
    Packets packets(output, 0, "job", origin_);
    std::map<JobMark::Kind, Lanes> tracks;
    for (const JobMark& mark : job_.marks) {
      Packets::SliceLabel label{packets.category(mark.category()), packets.name(mark.name)};
      for_each_argument_of(mark, [&](const Argument& argument) {
        label.arguments.push_back({packets.key(argument.name), packets.text(*argument.text)});
      });
      tracks.try_emplace(mark.kind, packets, fmt::format("{}s", mark.category()), 1)
          .first->second.add(mark.span, label);
    }
    for (auto& [kind, lanes] : tracks) lanes.finish();
    output.finish();
  }

  const ExportedJob& job_;
  RankParts parts_;
  Time origin_;
};

}  // namespace

std::unique_ptr<Exporter> to_perfetto(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<PerfettoTrace>(job, draft);
}

}  // namespace gpu_profile::exporting
