// The output of gpu-profile stacks.
#pragma once

#include "core/analysis/stacks_now/job_stacks.hpp"

namespace gpu_profile {

// `profile` is "12.0", or its folder outside any job.
std::string job_stacks_text(const std::string& profile, const JobStacks& job);
std::string job_stacks_json(const std::string& profile, const JobStacks& job);

}  // namespace gpu_profile
