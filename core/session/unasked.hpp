// Which steps always=watch leaves alone.
#pragma once

#include <span>
#include <string>

namespace gpu_profile {

// Each srun that gpu-profile starts for itself has this among its arguments.
inline constexpr const char* own_step_option = "--job-name=gpu-profile";

// Whether a list of a step's resources as Slurm gives it, such as "cpu:1,gres:gpu:a100:2", has a GPU or a
// part of one.
bool has_gpu_resource(std::string_view resources);

// Whether the command, or a script among its words, names one of NVIDIA's profilers or checkers anywhere. ncu
// refuses to run beside the collector, and a job must not fail for a profile that nobody asked for.
bool may_run_rival_tool(std::span<const std::string> command);

}  // namespace gpu_profile
