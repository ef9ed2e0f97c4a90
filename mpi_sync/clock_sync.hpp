// Measures each node's monotonic clock against the first node's, parent to child along the tree.
//
// A child pings its parent, who answers with the time on the first node's clock as it knows it. That
// time was read between the ping's start and end, so each ping confines the offset to an interval,
// and all of them to the intersection. Its half width, plus the parent's error, is the child's error.
#pragma once

#include "core/load/clock_map.hpp"
#include "mpi_sync/agent_tree.hpp"

namespace gpu_profile {

class ClockSync {
 public:
  // Rounds are thorough at the start and the end of a job, when the CPUs are idle, and brief while it runs.
  enum class Effort { thorough, brief };

  explicit ClockSync(AgentTree& tree) : tree_(tree) {}

  // One round, which the root begins, and every other agent joins with the offer that it got from
  // its parent. Both return the new measurement, if it succeeded.
  std::optional<ClockOffset> begin_round(Effort effort, Deadline deadline);
  std::optional<ClockOffset> join_round(const TreeMessage& offer, Deadline deadline);

  // Whether the round of that offer is one at the start or the end.
  static bool is_thorough(const TreeMessage& offer);

  // The latest measurement.
  [[nodiscard]] const std::optional<ClockOffset>& offset() const { return offset_; }

 private:
  struct Offer {
    uint64_t round;
    Effort effort;
  };

  std::optional<ClockOffset> measure(const Offer& offer, Deadline deadline);
  void serve(int child, const Offer& offer, Deadline deadline);

  AgentTree& tree_;
  uint64_t round_ = 0;
  std::optional<ClockOffset> offset_;
};

}  // namespace gpu_profile
