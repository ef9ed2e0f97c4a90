// The problems that have to do with when a window opened and closed.
#pragma once

#include "core/analysis/problems/problem_list.hpp"

namespace gpu_profile {

void add_window_problems(ProblemList& list, const Inventory& inventory, const Summary& summary);

}  // namespace gpu_profile
