// Makes the outline of a timeline from its pieces.
//
// The work that one thread launches between two edges of ranges becomes one, so steps and ranges end where
// they did. The last work stays as it is. So do the first calls of each thread, which show whether it is a
// helper of another thread.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

struct OutlinePlan {
  size_t most_events = SIZE_MAX;   // a timeline with no more than these stays whole
  Interval inner{-never, never};   // nothing outside it is merged
  std::vector<Interval> spared{};  // nor in these, within a limit

  // A piece of this size fits in the CPU's caches.
  static constexpr size_t most_piece_events = 1U << 18;

  [[nodiscard]] size_t piece_events() const { return std::min(most_events, most_piece_events); }
};

class Outliner {
 public:
  explicit Outliner(OutlinePlan plan);

  // The piece has all slices so far that are kept whole, in any order.
  void add(const Timeline& piece);

  // Puts the outline in front of the last piece. In both, each `launch` is a correlation id.
  void finish(Timeline& last) &&;

 private:
  bool spares(Interval span);
  void add_memory(const MemoryEvents& memory);
  void find_first_calls(const Timeline& piece);
  std::vector<Time> range_edges(const Timeline& piece);
  void add_own_lists(const Timeline& piece, const IntervalSet& merges);

  OutlinePlan plan_;
  size_t left_to_spare_;
  std::optional<Time> end_;            // of the latest piece
  std::vector<Interval> first_calls_;  // the stretches in which threads make their first calls
  std::vector<bool> has_called_;       // by thread
  size_t first_calls_left_ = 0, first_calls_kept_ = 0;
  std::vector<GpuWork> work_;
  std::vector<uint32_t> merged_;  // by work; 0 for that which stays as it is
  std::vector<Slice> calls_;
  std::map<Category, std::vector<Slice>> own_lists_;
  MemoryEvents memory_;  // the levels and readings in the spared stretches
  // By category: how many have been seen, and those of them that may still have calls.
  std::map<Category, std::pair<Index, std::vector<Index>>> ranges_;
};

}  // namespace gpu_profile
