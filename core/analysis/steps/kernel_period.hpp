// A loop that is known only by the repeating sequence of its kernels.
#pragma once

#include "core/analysis/steps/sequence.hpp"

namespace gpu_profile {

// Nothing if nothing repeats. No turn ends inside the launch of a graph.
std::optional<Loop> repeating_loop(const Sequence& sequence);

}  // namespace gpu_profile
