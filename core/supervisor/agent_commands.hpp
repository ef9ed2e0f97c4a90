// The command lines that start a profile's agents, and that reach them.
#pragma once

#include <deque>
#include <functional>

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

// For the agents: how many of them there are.
inline constexpr const char* agent_count_variable = "SLURM_GPU_PROFILE_AGENTS";
// With this first argument, the agent's program becomes the daemon of mpirun that the other arguments name.
inline constexpr const char* daemon_argument = "--daemon";
// With this one it becomes mpirun itself, which then ends on SIGINT alone.
inline constexpr const char* launcher_argument = "--launcher";

// To be made and tried in this order: srun with PMIx, then mpirun for a Slurm that lacks it. They have no
// stdio yet.
std::deque<std::function<Command()>> agent_commands(const Request& request);

// A one-task step that has the supervisor pass a command to the first agent, which is on `node`.
std::vector<std::string> control_step(const std::string& job, const std::string& node,
                                      const std::vector<std::string>& arguments);

// A profiled step that does nothing on each of the job's nodes, and asks for as little as the agents do.
Command trial_step(const std::string& job, const std::vector<NodeSet>& nodes, const std::string& output);

// A minimal environment for Slurm's commands. A job's own Slurm and SPANK variables would shape our steps, or
// profile them in turn.
Environment plain_slurm_environment();

// The path of a Slurm command beside the srun that the build found. If it is not there, the bare name.
std::string slurm_program(const std::string& name);

}  // namespace gpu_profile
