// Divides a program's time into start-up, steady running, other work, pauses and the end.
#pragma once

#include "core/analysis/steps/survey.hpp"

namespace gpu_profile {

// In order, and with no time between them. `program` has its steps and its grid.
std::vector<Phase> phases_of(const Program& program, const StepSurvey& survey);

}  // namespace gpu_profile
