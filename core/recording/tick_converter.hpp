// From a recording's ticks to its host's monotonic clock.
#pragma once

#include <vector>

#include "core/os/clock.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile::recording {

class TickConverter {
 public:
  // Anchors come in the order of their chunks. One that does not advance both clocks is ignored.
  void add(const Anchor& anchor);

  // Along the line between the anchors around it; outside them, at the average rate.
  // With a single anchor, a tick counts as a nanosecond.
  [[nodiscard]] Time monotonic(Ticks ticks) const;

 private:
  std::vector<Anchor> anchors_;
};

}  // namespace gpu_profile::recording
