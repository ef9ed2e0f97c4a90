// Chooses the steps to replay: all of them if the job is small, and otherwise a weighted sample.
#pragma once

#include "core/model/program.hpp"

namespace gpu_profile {

// This much work is replayed in about a tenth of a second.
inline constexpr uint64_t usual_work_in_sample = 150'000;

// All of them, in order and with no weights.
Stretch steady_steps_of(const Program& program);

// `work` counts the kernels and copies of all the program's ranks. Empty for a program with no steps.
StepSample choose_steps(const Program& program, uint64_t work,
                        uint64_t work_in_sample = usual_work_in_sample);

}  // namespace gpu_profile
