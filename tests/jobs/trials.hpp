// Seeded jobs with and without a planted straggler, and whether the analysis gets each one right.
#pragma once

#include <array>

#include "core/model/summary.hpp"
#include "tests/jobs/model.hpp"

namespace jobs {

inline constexpr std::array causes{"host",  "gpu",     "imbalance", "copies", "network",
                                   "stage", "batches", "experts",   ""};

// A job of 2 to 256 ranks and mixed parallelism. The seeds go through the causes in turn.
Job seeded_job(int seed);

// Its recordings are written to the folder, which is removed again.
gpu_profile::Summary analysed(const Job& job, const std::string& folder);

// A Markdown table, after a line for each job that it got wrong.
std::string run_trials(int count, int first_seed, const std::string& scratch_folder);

}  // namespace jobs
