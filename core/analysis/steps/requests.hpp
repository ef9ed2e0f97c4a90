// Tells a server from a program that loops by itself, and its kinds of iteration from each other.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

// Marks the steps that read a prompt. If the program waits for requests, or is `known` to be a server for
// that reason, it also marks those that wait, and gives the steps a doubt.
void find_requests(Steps& steps, std::optional<NoSteps> known);

}  // namespace gpu_profile
