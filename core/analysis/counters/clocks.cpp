#include "core/analysis/counters/clocks.hpp"

#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

// Readings come four times a second. One says nothing about work that is further from it than this.
constexpr Time reach_of_reading = 1s;

}  // namespace

ClockSums::ClockSums(const Timeline& outline) {
  for (const auto& [ordinal, clocks] : outline.clocks) {
    std::vector<Reading>& readings = devices_[ordinal].readings;
    for (const GpuClock& clock : clocks) {
      Interval span{clock.time - reach_of_reading, clock.time + reach_of_reading};
      if (!readings.empty() && readings.back().span.end > span.start)
        span.start = readings.back().span.end = clock.time - (clock.time - readings.back().clock.time) / 2;
      readings.push_back({span, clock});
    }
  }
}

void ClockSums::add(const Timeline& piece) {
  for (auto& [ordinal, device] : devices_) {
    auto& [readings, next, covered] = device;
    for (const GpuWork& work : piece.work) {
      if (work.device != ordinal || work.span.end <= covered) continue;
      const Interval part = work.span.within(piece.window).within({covered, never});
      covered = work.span.end;
      if (part.length() == Time(0)) continue;
      while (next < readings.size() && readings[next].span.end <= part.start) ++next;
      for (size_t index = next; index < readings.size() && readings[index].span.start < part.end; ++index)
        readings[index].worked += part.within(readings[index].span).length();
    }
  }
}

std::vector<CounterValue> ClockSums::values() const {
  namespace gauge = recording::gauge;
  namespace throttled_by = recording::throttled_by;
  std::vector<CounterValue> values;
  const auto add_mean = [&](const char* name, const char* unit, const auto& value_of) {
    CounterValue mean{name, unit};
    for (const auto& [ordinal, device] : devices_) {
      for (const Reading& reading : device.readings) {
        mean.total += value_of(reading.clock) * static_cast<double>(reading.worked.count());
        mean.sampled += reading.worked;
      }
    }
    if (mean.sampled > Time(0)) values.push_back(mean);
  };
  add_mean(gauge::sm_clock, "hertz", [](const GpuClock& clock) { return clock.sm_clock_mhz * 1e6; });
  for (const auto& [name, bit] : {std::pair{gauge::throttled_by_power, throttled_by::power},
                                  {gauge::throttled_by_heat, throttled_by::heat},
                                  {gauge::throttled_by_hardware, throttled_by::hardware}}) {
    add_mean(name, "percent",
             [bit = bit](const GpuClock& clock) { return (clock.throttling & bit) != 0 ? 100.0 : 0.0; });
  }
  return values;
}

}  // namespace gpu_profile
