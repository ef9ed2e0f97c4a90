// What one rank does that leaves its GPU waiting, whatever the other ranks do.
#pragma once

#include "core/analysis/figures.hpp"

namespace gpu_profile {

struct Habit {
  std::string kind;  // of the finding
  RangePath range;
  Time cost{0};          // over the stretch
  std::string what;      // completes "The GPU ...", without the cost
  std::string evidence;  // sentences, with the remedy

  void serialize(auto& archive) { archive(kind, range, cost, what, evidence); }
};

// Where the host was while the GPU was idle for want of a launch.
struct IdleTime {
  RangePath range;
  Time total{0};
  Time longest{0};     // at a stretch
  std::string around;  // "between cudaDeviceSynchronize and cudaMemcpyAsync", for that stretch

  void serialize(auto& archive) { archive(range, total, longest, around); }
};

struct Habits {
  Interval stretch;
  std::vector<Habit> found;
  std::vector<IdleTime> idle;  // the largest few, largest first
  Time overhead{0};            // the host's time in recording, estimated from the number of events
  uint64_t ranges = 0;

  void serialize(auto& archive) { archive(stretch, found, idle, overhead, ranges); }
};

Habits find_habits(const Timeline& timeline, const RangeTree& tree, const Partition& partition,
                   Interval stretch);

// ` in "forward"`, or nothing for no range.
std::string in_range(const RangePath& range);

}  // namespace gpu_profile
