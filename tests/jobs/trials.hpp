// Seeded jobs with and without a planted straggler, and whether the analysis gets each one right.
#pragma once

#include <string>

namespace jobs {

// A Markdown table, after a line for each job that it got wrong.
std::string run_trials(int count, int first_seed, const std::string& scratch_folder);

}  // namespace jobs
