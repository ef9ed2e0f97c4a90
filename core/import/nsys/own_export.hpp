// What gpu-profile export --format=sqlite adds to the tables of Nsight Systems, so that a job comes back with
// its ranks, hosts, window and collectives.
#pragma once

#include "core/import/nsys/feeds.hpp"

namespace gpu_profile::nsys {

void read_own_ranks(Database& database, Capture& capture);

// Gives the session the job's launch and options, and writes what its agents had recorded. It does nothing
// unless all the captures are exports of ours, of one job.
void restore_own_job(CapturedJob& job, Session& session);

void add_own_feeds(Feeds& feeds);

}  // namespace gpu_profile::nsys
