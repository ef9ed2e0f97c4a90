// What the plugin does in each SPANK context. Any of these may throw; the job then runs unprofiled.
#pragma once

#include "spank/spank_api.hpp"

namespace gpu_profile {

// options.cpp: every context that parses options.
void register_options(const Spank& spank);
// The job's options, overridden by this command's own. Empty if profiling was not asked for.
const GivenOptions& given_options();

// allocator.cpp: sbatch and salloc.
namespace allocator {
void pass_options_to_job();
}

// local.cpp: srun.
namespace local {
void leave_inherited_profile(const Spank& spank);
void start_profile(const Spank& spank);
void finish_profile();
}  // namespace local

// remote.cpp: slurmstepd.
namespace remote {
void prepare_step(const Spank& spank);  // real uid 0
void prepare_task(const Spank& spank);  // wholly as the user, in the task's own process
void hold_task(const Spank& spank);     // root
}  // namespace remote

}  // namespace gpu_profile
