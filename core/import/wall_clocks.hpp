// Finds the hosts whose wall clocks are plainly apart from those of the others.
#pragma once

#include <map>
#include <vector>

#include "core/import/times.hpp"

namespace gpu_profile::importing {

// By a key that all ranks give the same meeting. A meeting's spans overlap on all ranks.
using Meetings = std::map<uint64_t, Span>;

struct TraceMeetings {
  Meetings collectives;  // those that no member can leave before all have come
  Meetings steps;        // from the first to the last of NCCL's kernels in each step
};

struct TracedHost {
  TraceMeetings meetings;  // on its wall clock
  int64_t step_ns = 0;
  std::optional<int64_t> shift;  // what is to be added to its times

  // `base_ns` puts the meetings on the wall clock.
  void add(const TraceMeetings& of_trace, int64_t base_ns, int64_t step_of_trace_ns);
};

// Sets each one's `shift`. The first keeps its clock, and so does every host whose times the collectives
// allow.
void align_wall_clocks(std::vector<TracedHost>& hosts);

}  // namespace gpu_profile::importing
