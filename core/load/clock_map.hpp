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
  constexpr int64_t one_part_in = 20000;
  return std::max(elapsed, Time(0)) / one_part_in;
}

class ClockMap {
 public:
  // `samples` must not be empty. If a ping was slow, as on a busy host, its sample is ignored, or its bound
  // is tightened using the samples before and after it.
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
