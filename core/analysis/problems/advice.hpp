// What is amiss in how a job was set up, though its profile is whole.
#pragma once

#include "core/analysis/problems/problem_list.hpp"

namespace gpu_profile {

void add_advice(ProblemList& list, const Inventory& inventory, const Summary& summary);

}  // namespace gpu_profile
