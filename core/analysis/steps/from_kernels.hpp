// Steps from what the GPU does, for a program with no range that is a step.
#pragma once

#include "core/analysis/steps/framework_marks.hpp"

namespace gpu_profile {

// Nothing if nothing repeats. Pieces are looked at in stretches of one to three times `long_stretch` kernels.
std::optional<Steps> steps_of_kernels(const PieceReader& pieces,
                                      size_t long_stretch = long_stretch_of_kernels,
                                      const FrameworkMarks& marks = {});

// From the operations and sizes of the calls of NCCL and MPI, for a program whose kernels do not repeat.
std::optional<Steps> steps_of_collectives(const Timeline& timeline);

}  // namespace gpu_profile
