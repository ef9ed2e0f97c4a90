// Steps from the repeating sequence of kernels, for a program with no ranges.
#pragma once

#include "core/analysis/timeline.hpp"

namespace gpu_profile {

// The instants between whole steps, with the first's start and the last's end. Empty if nothing repeats.
std::vector<Time> repeating_kernel_edges(const PieceReader& pieces);

}  // namespace gpu_profile
