// One Perfetto trace with a process for each rank.
#include "core/export/counters.hpp"
#include "core/export/formats.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

// The tracks of one thread or stream. A slice goes to the first in which it nests; Perfetto shows tracks of
// one name together.
class Lanes {
 public:
  // Slices lie at most `deepest` deep.
  Lanes(Packets& packets, std::string name, size_t deepest)
      : packets_(packets), name_(std::move(name)), deepest_(deepest) {}

  // In the order of their starts. Returns the track.
  Packets::Track add(Interval span, const Packets::Bar& slice) {
    auto lane = lanes_.begin();
    for (; lane != lanes_.end(); ++lane) {
      close(*lane, span.start);
      if (lane->ends.empty() || (lane->ends.size() < deepest_ && span.end <= lane->ends.back())) break;
    }
    if (lane == lanes_.end()) lane = lanes_.insert(lane, {packets_.add_track(name_), {}});
    packets_.begin(lane->track, span.start, slice);
    lane->ends.push_back(span.end);
    return lane->track;
  }

  void finish() {
    for (Lane& lane : lanes_) close(lane, never);
  }

 private:
  struct Lane {
    Packets::Track track;
    std::vector<Time> ends;  // of the open slices
  };

  void close(Lane& lane, Time until) {
    for (; !lane.ends.empty() && lane.ends.back() <= until; lane.ends.pop_back())
      packets_.end(lane.track, lane.ends.back());
  }

  Packets& packets_;
  std::string name_;
  size_t deepest_;
  std::vector<Lane> lanes_;
};

class PerfettoProcess {
 public:
  PerfettoProcess(const Selection& selection, Packets& packets)
      : selection_(selection),
        timeline_(selection.timeline),
        packets_(packets),
        configs_(timeline_.configs.size()) {}

  // The host comes first, so that a flow leaves before it arrives where both have the same time.
  void write() {
    add_host();
    for (const Index index : selection_.work) add_work(index);
    for (auto& [stream, lanes] : streams_) lanes.finish();
  }

 private:
  void add_host() {
    // Perfetto drops slices that lie more than 255 deep.
    constexpr size_t deepest = 250;
    std::vector<Lanes> threads;
    for (const Thread& thread : timeline_.threads)
      threads.emplace_back(
          packets_, std::string(trim(fmt::format("CPU thread {} {}", thread.id, thread.name))), deepest);
    std::vector<std::pair<Index, Index>> flows;  // from a call to work
    for (const Index index : selection_.work) {
      if (has_flow(timeline_.work[index])) flows.emplace_back(timeline_.work[index].launch, index);
    }
    std::sort(flows.begin(), flows.end());

    auto range = selection_.ranges.begin();
    const auto add_ranges_until = [&](Time time) {
      for (; range != selection_.ranges.end() && timeline_.ranges[*range].span.start <= time; ++range)
        add_range(timeline_.ranges[*range], threads);
    };
    auto flow = flows.begin();
    Packets::Bar slice{packets_.category("call")};
    for (const Index index : selection_.calls) {
      const Slice& call = timeline_.calls[index];
      add_ranges_until(call.span.start);
      slice.name = packets_.name(timeline_.names[call.name]);
      slice.flows_out.clear();
      for (; flow != flows.end() && flow->first == index; ++flow) slice.flows_out.push_back(flow->second + 1);
      threads[call.thread].add(call.span, slice);
    }
    add_ranges_until(never);
    for (Lanes& lanes : threads) lanes.finish();
    mpi_.finish();
  }

  void add_range(const Slice& range, std::vector<Lanes>& threads) {
    constexpr std::array categories{"range", "nccl", "mpi"};
    Packets::Bar slice{packets_.category(categories.at(static_cast<size_t>(range.category) - 1)),
                       packets_.name(timeline_.names[range.name])};
    if (!range.ended) add_argument(slice, "unfinished", 1);
    // CUDA calls may lie in a call of MPI, where they would cross its parts.
    if (const Collective* collective = selection_.collective_of(range))
      return add_parts(mpi_.add(range.span, slice), range.span, *collective);
    threads[range.thread].add(range.span, slice);
  }

  void add_work(Index index) {
    const GpuWork& work = timeline_.work[index];
    std::optional<Packets::Bar>& common = configs_[work.config];
    if (!common) common = slice_of(timeline_.configs[work.config]);
    slice_ = *common;
    if (has_flow(work)) slice_.flow_in = index + 1;
    if (!work.finished) add_argument(slice_, "unfinished", 1);
    const Collective* const collective = selection_.collective_of(index);
    if (collective != nullptr) {
      add_argument(slice_, "collective", selection_.rank.collectives.names[collective->name]);
      if (collective->size > 0) add_argument(slice_, "ranks", static_cast<uint64_t>(collective->size));
      if (collective->bytes > 0 && collective->is_first_part)
        add_argument(slice_, "bytes", collective->bytes);
    }
    const Packets::Track track = lanes_of(work).add(work.span, slice_);
    if (collective != nullptr) add_parts(track, work.span, *collective);
  }

  // Into the slice that has just begun.
  void add_parts(Packets::Track track, Interval span, const Collective& collective) {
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

  Packets::Bar slice_of(const WorkConfig& config) {
    const std::string& name = timeline_.names[config.name];
    if (config.kind == WorkKind::copy) {
      Packets::Bar slice{packets_.category(is_memset(config) ? "memset" : "copy"), packets_.name(name)};
      add_argument(slice, "bytes", config.bytes);
      return slice;
    }
    const std::string short_name = shorten_kernel_name(name);
    Packets::Bar slice{packets_.category("kernel"), packets_.name(short_name)};
    if (short_name != name) add_argument(slice, "full_name", name);
    if (config.merged > 0) {
      add_argument(slice, "kernels", config.merged);
      return slice;
    }
    const recording::LaunchConfig& launch = config.launch;
    add_argument(slice, "grid", fmt::format("{}, {}, {}", launch.grid_x, launch.grid_y, launch.grid_z));
    add_argument(slice, "block", fmt::format("{}, {}, {}", launch.block_x, launch.block_y, launch.block_z));
    add_argument(slice, "registers", launch.registers);
    add_argument(slice, "shared_bytes", launch.shared_bytes);
    return slice;
  }

  void add_argument(Packets::Bar& slice, const char* key, uint64_t number) {
    slice.arguments.push_back({packets_.key(key), number});
  }

  void add_argument(Packets::Bar& slice, const char* key, const std::string& text) {
    slice.arguments.push_back({packets_.key(key), packets_.text(text)});
  }

  Lanes& lanes_of(const GpuWork& work) {
    const std::pair stream(work.device, work.stream);
    if (const auto known = streams_.find(stream); known != streams_.end()) return known->second;
    return streams_
        .try_emplace(stream, packets_, fmt::format("GPU {} stream {}", work.device, work.stream), 1)
        .first->second;
  }

  // A GPU's clock may put work a moment before its launch.
  [[nodiscard]] bool has_flow(const GpuWork& work) const {
    return work.launch != no_index && timeline_.launch_time(work) <= work.span.start;
  }

  const Selection& selection_;
  const Timeline& timeline_;
  Packets& packets_;
  std::vector<std::optional<Packets::Bar>> configs_;
  std::map<std::pair<uint16_t, uint32_t>, Lanes> streams_;
  Lanes mpi_{packets_, "CPU in MPI", 1};
  Packets::Bar slice_;  // kept for its memory
};

class PerfettoTrace : public Exporter {
 public:
  PerfettoTrace(const ExportedJob& job, const Draft& draft) : parts_(draft) {
    // Perfetto has no negative times, and on wall clocks a rank may seem to start before the launch.
    for (const auto& [rank, chosen] : job.ranks) origin_ = std::min(origin_, chosen.process.alive.start);
  }

  void add(const Selection& selection) override {
    const Rank rank = selection.rank.identity.rank;
    Output output = parts_.open(rank);
    Packets packets(output, static_cast<uint32_t>(number(rank) + 1),
                    fmt::format("rank {} ({}, pid {})", number(rank), selection.rank.process.host,
                                selection.rank.process.pid),
                    origin_);
    PerfettoProcess(selection, packets).write();
    add_counters(selection, packets);
    output.finish();
  }
  void finish() override { parts_.join(""); }

 private:
  RankParts parts_;
  Time origin_{0};
};

}  // namespace

std::unique_ptr<Exporter> to_perfetto(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<PerfettoTrace>(job, draft);
}

}  // namespace gpu_profile::exporting
