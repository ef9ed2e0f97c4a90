#include "core/export/memory_counters.hpp"

#include "core/analysis/memory/blocks.hpp"

namespace gpu_profile::exporting {
namespace {

// Values that each stand until the next.
class Staircase {
 public:
  explicit Staircase(Interval span) : span_(span) {}

  // A value that the next one replaces at the same instant still gets a nanosecond, so that no peak is lost.
  void set(Time time, uint64_t value) {
    if (time >= span_.end || (!values_.empty() && values_.back() == value)) return;
    if (time <= span_.start && spans_.size() == 1) {
      values_.back() = value;
      return;
    }
    const Time start =
        spans_.empty() ? std::max(time, span_.start) : std::max(time, spans_.back().start + 1ns);
    if (start >= span_.end) return;
    if (!spans_.empty()) spans_.back().end = start;
    spans_.push_back({start, span_.end});
    values_.push_back(value);
  }

  void tell(const std::string& name, uint16_t device, Sink& sink) const {
    static const std::string unit = "bytes";
    if (!spans_.empty()) sink.add_counter({name, unit, device, spans_, {}, values_});
  }

 private:
  Interval span_;
  std::vector<Interval> spans_;
  std::vector<uint64_t> values_;
};

struct GpuStaircases {
  explicit GpuStaircases(Interval span) : allocated(span), reserved(span), used(span) {}

  Staircase allocated, reserved, used;
  bool has_allocator = false;
  BlockBook blocks;
};

}  // namespace

void tell_memory_counters(const MemoryEvents& events, Interval span, Sink& sink) {
  std::map<uint16_t, GpuStaircases> gpus;
  const auto gpu_of = [&](const auto& event) -> GpuStaircases& {
    return gpus.try_emplace(event.device, span).first->second;
  };
  for (const AllocatorLevel& level : events.levels) {
    GpuStaircases& gpu = gpu_of(level);
    gpu.has_allocator = true;
    gpu.allocated.set(level.time, level.most_allocated);
    gpu.allocated.set(level.end, level.allocated);
    gpu.reserved.set(level.time, level.most_reserved);
    gpu.reserved.set(level.end, level.reserved);
  }
  for (const BlockChange& change : events.blocks) {
    GpuStaircases& gpu = gpu_of(change);
    if (gpu.has_allocator) continue;
    gpu.blocks.add(change);
    gpu.allocated.set(change.time, gpu.blocks.held());
  }
  for (const DeviceReading& reading : events.readings) {
    if (reading.used > 0) gpu_of(reading).used.set(reading.time, reading.used);
  }
  for (const auto& [device, gpu] : gpus) {
    gpu.allocated.tell("memory allocated", device, sink);
    gpu.reserved.tell("memory reserved", device, sink);
    gpu.used.tell("memory in use", device, sink);
  }
}

void tell_allocator_levels(const MemoryEvents& events, Interval span, Sink& sink) {
  std::map<uint16_t, std::pair<uint64_t, uint64_t>> latest;
  const auto tell = [&](Time time, uint16_t device, uint64_t allocated, uint64_t reserved) {
    if (!span.holds(time)) return;
    const auto [known, is_first] = latest.try_emplace(device, allocated, reserved);
    const auto before = std::exchange(known->second, {allocated, reserved});
    if (is_first || before != known->second)
      sink.add_allocator_level(
          {time, device, static_cast<int64_t>(allocated - before.first), allocated, reserved});
  };
  for (const AllocatorLevel& level : events.levels) {
    tell(level.time, level.device, level.most_allocated, level.most_reserved);
    tell(level.end, level.device, level.allocated, level.reserved);
  }
}

}  // namespace gpu_profile::exporting
