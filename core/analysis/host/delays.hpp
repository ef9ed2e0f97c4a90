// What one rank does that leaves its GPU waiting, whatever the other ranks do.
#pragma once

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/ranges/range_tree.hpp"

namespace gpu_profile {

struct HostDelay {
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

struct HostDelays {
  Interval stretch;
  std::vector<HostDelay> found;
  std::vector<IdleTime> idle;  // the largest few, largest first
  Time overhead{0};            // the host's time in recording, estimated from the number of events
  uint64_t ranges = 0;

  void serialize(auto& archive) { archive(stretch, found, idle, overhead, ranges); }
};

class HostDelayFinder {
 public:
  HostDelayFinder(const Timeline& outline, const RangeTree& tree, Interval stretch);

  void add(const Timeline& piece, const Partition& partition);
  HostDelays find(const std::vector<std::string>& names) &&;

 private:
  struct Tally {
    Time total{0};
    uint64_t count = 0;
    Time longest{0};
    Index before = no_index, after = no_index;  // the names of the calls around the longest

    void add(Time time, Index name_before = no_index, Index name_after = no_index);
    [[nodiscard]] std::string around(const std::vector<std::string>& names) const;
  };
  using Tallies = std::vector<Tally>;  // by node

  static Tally sum_of(const Tallies& tallies);
  [[nodiscard]] RangePath largest_in(const Tallies& tallies) const;
  [[nodiscard]] bool is_worth_telling(Time cost, Percent least) const;
  void add_gap(const Timeline& piece, Interval gap, Index launch);
  void add_copy(const Timeline& piece, const Partition& partition, const GpuWork& copy);
  void note_gaps(const std::vector<std::string>& names);
  void note_copies();
  void note_overhead();

  const RangeTree& tree_;
  Tallies idle_{tree_.nodes.size()}, short_gaps_ = idle_, long_gaps_ = idle_, pageable_ = idle_,
                                     synchronising_ = idle_;
  std::vector<std::pair<Index, Time>> parts_;             // of the gap in hand, by node
  std::vector<std::pair<Index, Interval>> after_copies_;  // by node: where a GPU that is idle has run dry
  uint64_t pageable_bytes_ = 0;
  uint64_t calls_ = 0;
  HostDelays delays_;
};

}  // namespace gpu_profile
