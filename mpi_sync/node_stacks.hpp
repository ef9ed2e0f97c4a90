// Makes the stacks of one node from its collectors' looks.
#pragma once

#include <future>

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "mpi_sync/node_server.hpp"

namespace gpu_profile {

// Naming native frames reads files, so it happens on a thread of its own, which nothing waits for. Returns
// the stacks without those names, and the promise of those with them.
std::pair<JobStacks, std::future<JobStacks>> start_node_stacks(
    int node, const std::vector<NodeServer::Looked>& processes);

}  // namespace gpu_profile
