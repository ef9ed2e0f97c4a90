// One rank's part in each collective, send and receive: a communication kernel, or a call of MPI.
#pragma once

#include "core/analysis/collectives/matching.hpp"
#include "core/analysis/collectives/messages.hpp"
#include "core/analysis/collectives/series.hpp"
#include "core/model/communicators.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

struct Collective {
  Interval span;
  Time last_arrival{0};  // it waits from its start until then, and transfers after
  Time lateness{0};      // after the first of the others to arrive
  uint64_t bytes = 0;
  uint64_t bus_bytes = 0;  // what crosses each link, as nccl-tests counts it
  Index name = 0;          // in Collectives::names
  Index work = no_index;   // no_index for a call of MPI
  int size = 0;            // of the communicator; 0 if unknown
  uint16_t device = 0;
  bool matched = false;
  bool is_first_part = true;
  bool point_to_point = false;
  bool lacks_peers = false;   // a call of MPI none of whose messages has a match, so its lateness is unknown
  uint64_t communicator = 0;  // equal on all its ranks; that of a group's first call; 0 if unknown
  Index range = no_index;     // of a call of MPI: its place in Timeline::ranges

  [[nodiscard]] Interval waiting() const { return {span.start, last_arrival}; }
  [[nodiscard]] Interval transferring() const { return {last_arrival, span.end}; }
};

// A collective's part in one meeting of ranks. A group of calls has one for each.
struct Attendance {
  uint64_t key = 0;      // equal for all who attend
  Time last_arrival{0};  // of all of them, on this rank's clock; it may lie outside the collective
  Index collective = 0;
  bool waits = true;       // it cannot end before the last arrival; a sender may
  bool is_awaited = true;  // its start is an arrival; that of MPI_Wait is not
};

struct Collectives {
  std::vector<std::string> names;  // "AllReduce", "Send+Recv", "MPI_Barrier"
  std::vector<Collective> all;
  std::vector<RankArrival> arrivals;    // for matching; a group has one for each call
  std::vector<MessageEnd> messages;     // for matching those of MPI
  std::vector<KernelSeries> series;     // for matching too: the kernels that have no arrivals yet
  std::vector<Attendance> attendances;  // after matching, in no order

  void apply(const Match& match);
  // Points them at the work of another reading of their recording, and drops those that it lacks.
  void find_work_again(const Timeline& timeline);
};

// `process` goes into the arrivals. Without `measured_clocks`, ranks' times cannot be compared.
Collectives find_collectives(const Timeline& timeline, const CommunicatorRanks& communicator_ranks,
                             Index process, bool measured_clocks);

}  // namespace gpu_profile
