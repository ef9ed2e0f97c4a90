#include "core/report/timeline/curves.hpp"

#include <fmt/core.h>

#include "core/analysis/counters/tables.hpp"

namespace gpu_profile {
namespace {

// The default counters and gauges of one GPU are about half of these.
constexpr size_t most_curves = 48;
constexpr size_t least_curve_points = 100;

// A level holds until the next one.
void add_level(Curve& curve, Time at, Time until, double value) {
  if (!curve.spans.empty()) curve.spans.back().end = at;
  curve.spans.push_back({at, until});
  curve.values.push_back(value);
}

// By their place on the page and their device.
using CurvesByDevice = std::map<std::pair<size_t, uint32_t>, Curve>;

CurvesByDevice whole_curves(const Timeline& timeline) {
  CurvesByDevice curves;
  const auto level = [&](size_t place, uint32_t device, const char* title, const char* unit, Time at,
                         uint64_t value) {
    Curve& curve = curves.try_emplace({place, device}, Curve{title, unit}).first->second;
    add_level(curve, at, std::max(at, timeline.window.end), static_cast<double>(value));
  };
  for (const AllocatorLevel& one : timeline.memory.levels) {
    level(0, one.device, "allocated", "bytes", one.time, one.most_allocated);
    level(0, one.device, "allocated", "bytes", one.end, one.allocated);
    level(1, one.device, "reserved", "bytes", one.time, one.most_reserved);
    level(1, one.device, "reserved", "bytes", one.end, one.reserved);
  }
  for (const DeviceReading& one : timeline.memory.readings)
    level(2, one.device, "device memory", "bytes", one.time, one.used);
  for (const auto& [device, readings] : timeline.clocks) {
    for (const GpuClock& one : readings) level(3, device, "SM clock", "MHz", one.time, one.sm_clock_mhz);
  }
  for (size_t place = 4; const CounterTrack& track : timeline.counters) {
    const bool is_rate =
        track.kind == recording::CounterKind::amount || track.kind == recording::CounterKind::elapsed;
    Curve& curve = curves[{place++, track.device}] = {counter_heading(track.name),
                                                      track.unit + (is_rate ? "/s" : ""), track.spans};
    for (size_t sample = 0; sample < track.values.size(); ++sample)
      curve.values.push_back(track.values[sample] *
                             (is_rate ? ratio(Time(1s), track.spans[sample].length()) : 1));
  }
  return curves;
}

// Neighbours become their mean, or for memory their most, so that no peak is lost.
Curve thinned(const Curve& whole, const IntervalSet& detail, std::optional<Interval> overview,
              size_t points) {
  const bool fits = whole.spans.size() <= points;
  const Time fine = fits ? Time(0) : divided(detail.length(), points / 2);
  const Time coarse = fits || !overview ? Time(0) : divided(overview->length(), points / 2);
  Curve curve{whole.title, whole.unit};
  bool was_detail = false;
  for (size_t point = 0; point < whole.spans.size(); ++point) {
    const Interval span = whole.spans[point];
    const double value = whole.values[point];
    const bool is_detail = detail.length_within(span) > Time(0);
    if (span.length() == Time(0) || !std::isfinite(value) || (!is_detail && !overview)) continue;
    const bool joins = !curve.spans.empty() && std::exchange(was_detail, is_detail) == is_detail &&
                       (span.end - curve.spans.back().start < (is_detail ? fine : coarse) ||
                        (value == curve.values.back() && span.start == curve.spans.back().end));
    if (!joins) {
      curve.spans.push_back(span);
      curve.values.push_back(value);
      continue;
    }
    double& last = curve.values.back();
    curve.spans.back().end = span.end;
    last = whole.unit == "bytes" ? std::max(last, value)
                                 : last + (value - last) * ratio(span.length(), curve.spans.back().length());
  }
  return curve;
}

}  // namespace

std::vector<Curve> curves_of(const Timeline& timeline, const IntervalSet& detail, bool has_overview,
                             size_t budget) {
  CurvesByDevice whole = whole_curves(timeline);
  std::erase_if(whole,
                [](const auto& one) { return std::ranges::all_of(one.second.values, std::logical_not()); });
  std::set<uint32_t> devices;
  for (const auto& [place, curve] : whole) devices.insert(place.second);
  std::vector<Curve> curves;
  for (const auto& [place, curve] : whole) {
    Curve thin = thinned(curve, detail, has_overview ? std::optional(timeline.window) : std::nullopt,
                         std::max(budget / whole.size(), least_curve_points));
    if (devices.size() > 1) thin.title += fmt::format(", GPU {}", place.second);
    if (!thin.spans.empty() && curves.size() < most_curves) curves.push_back(std::move(thin));
  }
  return curves;
}

}  // namespace gpu_profile
