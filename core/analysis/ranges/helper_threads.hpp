// Finds the threads that launch work on another's behalf, as those of PyTorch's backward() and
// DataParallel do. Nothing records who waits for whom, so it is read from their timing: a helper
// and its waiter take turns, and independent threads do not.
#pragma once

#include "core/analysis/ranges/range_tree.hpp"

namespace gpu_profile {

// For each thread, the one that waits for it, or itself. `tree` has the nesting within each thread.
std::vector<Index> find_waiters(const Timeline& timeline, const RangeTree& tree);

}  // namespace gpu_profile
