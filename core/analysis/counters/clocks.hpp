// The clock and the throttling of a rank's GPUs while they worked, from the readings that every profile has.
#pragma once

#include "core/analysis/counters/counters.hpp"

namespace gpu_profile {

class ClockSums {
 public:
  explicit ClockSums(const Timeline& outline);

  // Each reading counts for as long as the GPU worked nearer to it than to any other.
  void add(const Timeline& piece);

  // As CounterValues::clocks. Empty if there is no reading near any work.
  [[nodiscard]] std::vector<CounterValue> values() const;

 private:
  struct Reading {
    Interval span;  // what it stands for
    GpuClock clock;
    Time worked{0};
  };
  struct Device {
    std::vector<Reading> readings;
    size_t next = 0;
    Time covered = -never;
  };

  std::map<uint32_t, Device> devices_;
};

}  // namespace gpu_profile
