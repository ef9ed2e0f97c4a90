#include "core/export/counters.hpp"

#include <cmath>

#include "core/analysis/gpu_time/partition.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile::exporting {
namespace {

struct GpuActivity {
  Interval span{never, -never};
  int64_t events = 0;
  std::map<Time, uint64_t> byte_changes;  // modulo 2^64
};

void add_share(Packets& packets, const std::string& name, const IntervalSet& set, Interval span,
               int64_t bins) {
  if (set.length_within(span) == Time(0)) return;
  const Packets::Track track = packets.add_track(name, "%");
  const Time width = span.length() / bins + 1ns;
  int64_t previous = -1;
  for (Time start = span.start; start < span.end; start += width) {
    const Interval bin{start, std::min(start + width, span.end)};
    const int64_t percent = std::llround(100 * ratio(set.length_within(bin), bin.length()));
    if (std::exchange(previous, percent) != percent) packets.count(track, start, percent);
  }
  packets.count(track, span.end, int64_t{0});
}

void add_samples(const Selection& selection, const CounterTrack& samples, Packets& packets) {
  std::optional<Packets::Track> track;
  Time last_end{0};
  selection.for_each_sample(samples, [&](Interval span, float value) {
    // A value stands until the next one.
    if (track && span.start > last_end) packets.count(*track, last_end, 0.0);
    if (!track)
      track = packets.add_track(fmt::format("GPU {} {}", samples.device, samples.name),
                                samples.unit.empty() ? "count" : samples.unit);
    packets.count(*track, std::max(span.start, selection.span.start), double{value});
    last_end = span.end;
  });
  if (track) packets.count(*track, last_end, 0.0);
}

std::map<uint16_t, GpuActivity> activity_by_gpu(const Selection& selection) {
  std::map<uint16_t, GpuActivity> gpus;
  for (const Index index : selection.work) {
    const GpuWork& work = selection.timeline.work[index];
    GpuActivity& gpu = gpus[work.device];
    gpu.span = {std::min(gpu.span.start, work.span.start), std::max(gpu.span.end, work.span.end)};
    ++gpu.events;
    const auto move = [&](Interval span, uint64_t bytes) {
      if (bytes == 0) return;
      gpu.byte_changes[span.start] += bytes;
      gpu.byte_changes[span.end] -= bytes;
    };
    const WorkConfig& config = selection.timeline.configs[work.config];
    if (work.kind == WorkKind::copy && !is_memset(config)) move(work.span, config.bytes);
    const Collective* const collective = selection.collective_of(index);
    if (collective != nullptr && collective->is_first_part)
      move(collective->transferring(), collective->bytes);
  }
  return gpus;
}

}  // namespace

void add_counters(const Selection& selection, Packets& packets) {
  constexpr int64_t fewest_bins = 100, most_bins = 4000;
  for (const CounterTrack& track : selection.timeline.counters) add_samples(selection, track, packets);
  for (const auto& [device, gpu] : activity_by_gpu(selection)) {
    const Partition partition = partition_time(selection.timeline, selection.rank.collectives, device);
    const Interval span = gpu.span.within(selection.span);
    const int64_t bins = std::clamp(gpu.events / 4, fewest_bins, most_bins);
    add_share(packets, fmt::format("GPU {} computing", device), partition.compute, span, bins);
    add_share(packets, fmt::format("GPU {} waiting for other ranks", device), partition.wait, span, bins);
    if (gpu.byte_changes.empty()) continue;
    const Packets::Track track = packets.add_track(fmt::format("GPU {} bytes in flight", device), "bytes");
    uint64_t bytes = 0;
    for (const auto& [time, change] : gpu.byte_changes)
      packets.count(track, time, static_cast<int64_t>(bytes += change));
  }
}

}  // namespace gpu_profile::exporting
