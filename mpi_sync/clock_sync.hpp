// Measures each node's monotonic clock against the first node's, parent to child along the tree.
//
// A child pings its parent, who answers with the time on the first node's clock as it knows it. That
// time was read between the ping's start and end, so each ping confines the offset to an interval,
// and all of them to the intersection. Its half width, plus the parent's error, is the child's error.
#pragma once

#include "core/load/clock_map.hpp"
#include "mpi_sync/mesh.hpp"

namespace gpu_profile {

class ClockSync {
 public:
  // At the start and the end of a job the CPUs are ours; in between, the job's.
  enum class Effort { thorough, brief };

  explicit ClockSync(Mesh& mesh) : mesh_(mesh) {}

  // One round, which the root begins, and every other agent joins with the offer that it got from
  // its parent. Both return the new measurement, if it succeeded.
  std::optional<ClockOffset> begin_round(Effort effort, Deadline deadline);
  std::optional<ClockOffset> join_round(const Letter& offer, Deadline deadline);

  // Whether the round of that offer is one at the start or the end.
  static bool is_thorough(const Letter& offer);

  // The latest measurement.
  [[nodiscard]] const std::optional<ClockOffset>& offset() const { return offset_; }

 private:
  struct Offer {
    uint64_t round;
    Effort effort;
  };

  std::optional<ClockOffset> measure(const Offer& offer, Deadline deadline);
  void serve(int child, const Offer& offer, Deadline deadline);

  Mesh& mesh_;
  uint64_t round_ = 0;
  std::optional<ClockOffset> offset_;
};

}  // namespace gpu_profile
