// Seeded jobs with a fault and without it, and whether the report of the one foresees the step of the other.
#pragma once

#include <string>

namespace jobs {

// A Markdown table, after a line for each job whose step it missed by more than 5%.
std::string run_saving_trials(int count, int first_seed, const std::string& scratch_folder);

}  // namespace jobs
