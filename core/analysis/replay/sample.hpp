// Chooses the steps to replay: all of them if the job is small, and otherwise a weighted sample.
#pragma once

#include "core/model/program.hpp"

namespace gpu_profile {

// `work` counts the kernels and copies of all the program's ranks. Empty for a program with no steps.
StepSample choose_steps(const Program& program, uint64_t work);

}  // namespace gpu_profile
