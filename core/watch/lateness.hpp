// Which processes keep entering their collectives after the others.
#pragma once

#include "core/watch/members.hpp"

namespace gpu_profile {

class LateEntries {
 public:
  void add(WatchedId id, const SeenArrival& arrival, Time now);
  // Judges the calls that all nodes have had time to tell of.
  void settle(const Members& members, Time now);

  // The median of its latest calls, once there are enough.
  [[nodiscard]] std::optional<Time> of(WatchedId id) const;
  // Those that are late for good, and since when.
  [[nodiscard]] const std::map<WatchedId, Time>& stragglers() const { return stragglers_; }

 private:
  struct Entry {
    WatchedId id;
    Time at, waited;
    bool is_last;
  };
  struct Call {
    Time heard;
    std::vector<Entry> entries{};
  };
  // A process's lateness at the first or at the last collective of its steps.
  struct Series {
    std::vector<Time> latest;
    size_t count = 0;
    Time since{0};
    std::optional<Time> at_first;
  };

  void judge_call(const std::vector<Entry>& entries, const Members& members);
  void judge_process(WatchedId id, const MemberState& state);

  std::map<std::pair<uint64_t, uint64_t>, Call> calls_;  // by communicator and sequence
  std::map<WatchedId, std::array<Series, 2>> series_;
  std::map<WatchedId, Time> stragglers_;
};

}  // namespace gpu_profile
