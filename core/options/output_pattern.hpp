// The % codes of --gpu-profile-output.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpu_profile {

struct JobNames {
  std::string job;         // %j
  std::string step;        // %s
  std::string name;        // %x
  std::string array_job;   // %A
  std::string array_task;  // %a
  std::string user;        // %u
};

inline constexpr std::string_view default_output_pattern = "gpu-profile-%j.%s";

// Replaces the codes as sbatch does, where a number after % pads with zeros. A name never adds a
// folder level: its slashes become underscores. Nothing if the pattern has an unknown code.
std::optional<std::string> expand_output_pattern(std::string_view pattern, const JobNames& names);

}  // namespace gpu_profile
