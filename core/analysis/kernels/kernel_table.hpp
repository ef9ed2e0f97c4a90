// Each kernel's calls and durations.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

struct KernelRow {
  std::string name;  // demangled
  uint64_t calls = 0;
  Time total{0}, min{0}, median{0}, max{0};
};

// A kernel that crosses an edge of the window counts whole.
class KernelSums {
 public:
  // Only those that start in `time`, if that is given.
  void add(const Timeline& piece, const IntervalSet* time = nullptr);
  // Costliest first.
  std::vector<KernelRow> table(const std::vector<std::string>& names) &&;

 private:
  // Each call's duration, for an exact median. Short ones are counted by the nanosecond once that takes less
  // room.
  struct Durations {
    std::vector<uint32_t> counts;
    std::vector<Time> longer;
    size_t next_count = 4096;  // fewer durations take too little room to be worth counting

    void count_short_ones();
    KernelRow row() &&;
  };

  std::vector<Durations> by_name_;
};

}  // namespace gpu_profile
