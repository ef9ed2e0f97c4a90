// From a host's monotonic clock to the first node's, given measurements of their offset.
#pragma once

#include <vector>

#include "core/base/intervals.hpp"
#include "core/recording/clock_line.hpp"

namespace gpu_profile {

struct ClockOffset {
  Time at;      // on the host's clock
  Time offset;  // the host's clock minus the first node's
  Time error;   // the true offset was within this of it
};

// How far two clocks may have drifted apart in that time: 50 ppm, a poor quartz's tolerance.
inline Time drift_allowance(Time elapsed) {
  return std::max(elapsed, Time(0)) / 20000;
}

class ClockMap {
 public:
  // `samples` must not be empty. One that was measured on a busy host is left out if it says
  // nothing that its better neighbours do not; one that stays is narrowed to what they allow.
  explicit ClockMap(std::vector<ClockOffset> samples);

  // Along the line between the samples around `local`, which corrects drift; outside them, the nearest.
  [[nodiscard]] Time offset_at(Time local) const { return line_at(local).at(local.count()); }
  [[nodiscard]] recording::ClockLine<int64_t> line_at(Time local) const;

  // The bound on the error of offset_at over a stretch of the host's clock.
  [[nodiscard]] Time error_over(Interval local) const;

  [[nodiscard]] const ClockOffset& best() const;

 private:
  std::vector<ClockOffset> samples_;
};

}  // namespace gpu_profile
