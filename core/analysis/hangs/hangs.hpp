// For a job that stopped making progress: whether it hung, and which ranks are the cause.
#pragma once

#include "core/analysis/stragglers/lag.hpp"

namespace gpu_profile {

// A finding `hang` if it was killed after no progress for the longer of 5 s and ten steps, and had not come
// back from such a pause before. A finding `stall` for a wait as long, where the rest of that evidence is
// lacking. Of several operations, it names the one that the others wait behind.
std::optional<Finding> find_hang(const Inventory& inventory, const Summary& summary);

}  // namespace gpu_profile
