// Decides which rank each trace belongs to.
#pragma once

#include <string>
#include <vector>

#include "core/base/intervals.hpp"
#include "core/import/kineto/trace.hpp"

namespace gpu_profile::kineto {

struct TracedRank {
  int rank = 0;  // in the profile
  int replica = 0, rank_in_replica = 0;
  std::string host;
  std::vector<Trace> traces;  // in time order, and disjoint
  Time clock_shift{0};        // what has been added to their times
};

struct TracedJob {
  std::vector<TracedRank> ranks;
  int world_size = 0;            // of all replicas together
  int64_t start_ns = 0;          // of the earliest event
  Time largest_shift{0};         // of any rank's clock
  std::vector<Interval> cycles;  // from the start, if every rank has several; nothing was traced between them
  std::optional<int> common_step;  // the first that is in the first trace of every rank
  std::vector<std::string> notes;  // what the user should know of these decisions
};

// `traces` is not empty. Throws if they cannot be of one job.
TracedJob arrange_ranks(std::vector<Trace> traces);

}  // namespace gpu_profile::kineto
