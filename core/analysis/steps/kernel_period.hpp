// Steps from the repeating sequence of kernels, for a program with no ranges.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

// The instants between whole steps, with the first's start and the last's end. Empty if nothing repeats.
// Pieces are looked at in stretches of one to three times `long_stretch` kernels.
std::vector<Time> repeating_kernel_edges(const PieceReader& pieces, size_t long_stretch = 1U << 20);

}  // namespace gpu_profile
