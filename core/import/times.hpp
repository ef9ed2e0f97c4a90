// Tells a trace's real times from those of events that the profiler could not time. These have 0 or
// any other number, and may come first, so only the whole trace shows which they are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace gpu_profile::importing {

// Times this far apart are not of one job. A recording's clocks are exact up to here.
inline constexpr int64_t max_span_ns = int64_t{100} * 24 * 3600 * 1'000'000'000;

struct Span {
  int64_t start = INT64_MAX, end = INT64_MIN;

  [[nodiscard]] bool holds(Span other) const { return start <= other.start && other.end <= end; }
  void widen(Span other) { *this = {std::min(start, other.start), std::max(end, other.end)}; }
};

struct ValidTimes {
  Span span;                   // holds the events that have valid times, and no others
  std::set<uint32_t> devices;  // on which those ran
  uint64_t left_out = 0;
};

class TimeValidator {
 public:
  void add_work(Span span, uint32_t device) { ++add(span, device).events; }
  void add_host_event(Span span) { ++add(span, std::nullopt).events; }
  // One whose end alone is not valid, or is INT64_MAX, is not left out.
  void add_annotation(Span span) {
    add_host_event({span.start, span.start});
    if (span.end != INT64_MAX) add(span, std::nullopt);
  }
  // Something on the host that is no loss if its time is not valid.
  void add_sign_of_life(int64_t time) { add({time, time}, std::nullopt); }

  [[nodiscard]] ValidTimes valid_times() const;
  // What its memory grows with. A real trace has a few for each five minutes.
  [[nodiscard]] size_t size() const { return tallies_.size(); }

 private:
  // Events are tallied by the slots of time in which they start and end.
  struct Place {
    int64_t first_slot, last_slot;
    bool at_zero;
    std::optional<uint32_t> device;

    [[nodiscard]] auto key() const { return std::tie(first_slot, last_slot, at_zero, device); }
    bool operator<(const Place& other) const { return key() < other.key(); }
  };
  struct Tally {
    Span span;
    uint64_t events = 0;
  };

  Tally& add(Span span, std::optional<uint32_t> device);
  [[nodiscard]] Span valid_slots(bool zero_is_a_time) const;

  std::map<Place, Tally> tallies_;
};

}  // namespace gpu_profile::importing
