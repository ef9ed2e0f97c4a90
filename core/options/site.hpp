// The arguments on the plugin's line in plugstack.conf.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/options/options.hpp"

namespace gpu_profile {

inline constexpr Time default_finish_timeout = 30s;
// What is left of it after a signal or a fault.
inline constexpr Time hurried_finish_timeout = 5s;

// Set by gpu-profile doctor, to have the plugin in srun print the site's complaints.
inline constexpr const char* doctor_variable = "SLURM_GPU_PROFILE_DOCTOR";

struct Site {
  GivenOptions defaults;
  std::optional<uint64_t> max_size;
  std::optional<uint64_t> max_job_size;
  Time finish_timeout = default_finish_timeout;
  bool allows_counters = true;
  Fields agent_environment;
  std::vector<std::string> complaints;  // one sentence for each argument that was ignored
};

// Never fails: a mistake in plugstack.conf must not stop a job.
Site parse_site(const std::vector<std::string>& arguments);

// The user's options over the site's defaults, within the site's limits.
// Appends a sentence to `notes` if a limit overrules a value that the user chose.
GivenOptions apply_site(const Site& site, GivenOptions given, std::vector<std::string>& notes);

}  // namespace gpu_profile
