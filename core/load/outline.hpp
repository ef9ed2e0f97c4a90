// Makes the outline of a timeline from its pieces.
//
// The work that one thread launches between two edges of ranges becomes one, so steps and ranges end where
// they did. The last work stays as it is, and so does a sample where a thread begins, to tell helpers by.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

struct OutlinePlan {
  size_t most_events = SIZE_MAX;   // a timeline with no more than these stays whole
  Interval inner{-never, never};   // nothing outside it is merged
  std::vector<Interval> spared{};  // nor in these, within a limit

  // Small enough for the CPU's caches.
  [[nodiscard]] size_t piece_events() const { return std::min<size_t>(most_events, 1U << 18); }
};

class Outliner {
 public:
  explicit Outliner(OutlinePlan plan) : plan_(std::move(plan)), spare_(4 * plan_.piece_events()) {}

  // A piece has all ranges so far, in any order.
  void add(const Timeline& piece);

  // Puts the outline in front of the last piece. In both, each `launch` is a correlation id.
  void finish(Timeline& last) &&;

 private:
  bool spares(Interval span);
  void find_samples(const Timeline& piece);
  std::vector<Time> range_edges(const Timeline& piece);

  OutlinePlan plan_;
  size_t spare_;
  std::optional<Time> end_;  // of the latest piece
  std::vector<Interval> samples_;
  std::vector<bool> has_called_;  // by thread
  size_t calls_to_sample_ = 0, sampled_calls_ = 0;
  std::vector<GpuWork> work_;
  std::vector<uint32_t> merged_;  // by work; 0 for that which stays as it is
  std::vector<Slice> calls_;
  std::vector<Index> live_ranges_;
  Index ranges_seen_ = 0;
};

}  // namespace gpu_profile
