// From a recording's ticks to its host's monotonic clock.
#pragma once

#include <vector>

#include "core/recording/clock_line.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile::recording {

class TickConverter {
 public:
  // Anchors come in the order of their chunks. One that does not advance both clocks is ignored.
  void add(const Anchor& anchor);

  // Along the line between the anchors around it; outside them, at the average rate.
  // With a single anchor, a tick counts as a nanosecond.
  [[nodiscard]] Time monotonic(Ticks ticks) const { return line_at(ticks).at(ticks); }
  [[nodiscard]] ClockLine<Ticks> line_at(Ticks ticks) const;

 private:
  std::vector<Anchor> anchors_;
};

}  // namespace gpu_profile::recording
