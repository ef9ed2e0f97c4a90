// Arithmetic on stretches of time.
#pragma once

#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

// From `start` up to, but not including, `end`.
struct Interval {
  Time start{0};
  Time end{0};

  [[nodiscard]] Time length() const { return std::max(end - start, Time(0)); }
  [[nodiscard]] Interval within(const Interval& bounds) const {
    return {std::max(start, bounds.start), std::min(end, bounds.end)};
  }
  [[nodiscard]] bool holds(Time instant) const { return instant >= start && instant < end; }
  bool operator==(const Interval&) const = default;
  void serialize(auto& archive) { archive(start, end); }
};

// The instants that lie in at least one of some intervals.
class IntervalSet {
 public:
  IntervalSet() = default;
  // In any order; fastest when they are sorted by start.
  explicit IntervalSet(std::vector<Interval> intervals);

  // Sorted, not empty, and not touching each other.
  [[nodiscard]] const std::vector<Interval>& parts() const { return parts_; }
  [[nodiscard]] Time length() const;
  // For a set of a few parts.
  [[nodiscard]] bool holds(Time instant) const {
    for (const Interval& part : parts_) {
      if (instant < part.end) return instant >= part.start;
    }
    return false;
  }
  [[nodiscard]] Time length_within(Interval bounds) const;

  friend IntervalSet either(const IntervalSet& left, const IntervalSet& right);
  friend IntervalSet both(const IntervalSet& left, const IntervalSet& right);
  friend IntervalSet without(const IntervalSet& all, const IntervalSet& removed);

 private:
  std::vector<Interval> parts_;
};

}  // namespace gpu_profile
