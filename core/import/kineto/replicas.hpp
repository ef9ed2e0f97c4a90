// Sorts the traces of a server's replicas apart. Each replica has its own process groups, and its own rank 0.
#pragma once

#include <map>
#include <vector>

#include "core/import/kineto/trace.hpp"

namespace gpu_profile::kineto {

// The traces of each rank; from find_replicas, in time order and disjoint.
using Replica = std::map<int, std::vector<Trace>>;

// One, unless several processes had the same rank at the same time, or their files name different replicas.
// Throws if two that overlap seem to be of one process.
std::vector<Replica> find_replicas(Replica&& all);

}  // namespace gpu_profile::kineto
