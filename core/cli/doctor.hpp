// What the two files of gpu-profile doctor share.
#pragma once

#include <string>
#include <vector>

#include "core/base/child.hpp"

namespace gpu_profile {

enum class Standing { ok, note, fail };

struct Check {
  Standing standing;
  std::string text;
};

struct Answer {
  bool succeeded = false;
  std::string text;  // its stdout and stderr, or why it could not be started
};

// A command that takes too long is ended, and has failed.
Answer answer_of(const Command& command, Time patience = 10s);

// The plugin, its settings and, in a job, the agents.
std::vector<Check> check_slurm();

}  // namespace gpu_profile
