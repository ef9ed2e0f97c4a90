// Sorts out what lies between steps: the GPU's other work, and the stalls beside it.
#pragma once

#include "core/analysis/steps/sequence.hpp"

namespace gpu_profile {

// A long pause just before or after other work, such as a checkpoint beside an evaluation, becomes a part of
// the step next to it. `items` are by start.
void give_stalls_to_steps(const std::vector<Occurrence>& items, Steps& found);

// Cuts the other work that the kernels show out of steps whose ranges hold it, and drops those that have
// nothing else.
void cut_out_other_work(const Steps& of_kernels, Steps& of_ranges);

}  // namespace gpu_profile
