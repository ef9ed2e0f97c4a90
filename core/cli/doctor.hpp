// What the two files of gpu-profile doctor share.
#pragma once

#include <string>
#include <vector>

#include "core/base/child.hpp"

namespace gpu_profile {

enum class CheckStatus { ok, note, fail };

struct Check {
  CheckStatus status;
  std::string text;
};

// The commands that doctor runs only print a version or some help, so one that takes this long is stuck.
inline constexpr Time quick_command_timeout = 10s;

struct CommandOutput {
  bool succeeded = false;
  std::string text;  // its stdout and stderr, or why it could not be started
};

// A command that takes too long is ended, and has failed.
CommandOutput output_of(const Command& command, Time timeout = quick_command_timeout);

// The plugin, its settings and, in a job, the agents.
std::vector<Check> check_slurm();

}  // namespace gpu_profile
