// The arguments on the plugin's line in plugstack.conf.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/options/options.hpp"

namespace gpu_profile {

// A job is held at its end while the reports are built. This limit trades time in which the allocation is
// idle against leaving a large profile's reports to 'gpu-profile report'.
inline constexpr Time default_finish_timeout = 30s;
// After a signal or a fault the limit is shorter, because somebody wants the job gone and SIGKILL may follow.
inline constexpr Time hurried_finish_timeout = 5s;
// A script's supervisor keeps the finish timeout itself. Whoever waits for it adds this, so that it can still
// print its last message.
inline constexpr Time script_finish_margin = 1s;

// Set by gpu-profile doctor, to have the plugin in srun print the site's complaints, and these notes.
inline constexpr const char* doctor_variable = "SLURM_GPU_PROFILE_DOCTOR";
inline constexpr const char* always_note = "plugstack.conf has always=watch";
inline constexpr const char* spool_note = "plugstack.conf has spool=";

struct Site {
  GivenOptions defaults;
  std::optional<uint64_t> max_size;
  std::optional<uint64_t> max_job_size;
  Time finish_timeout = default_finish_timeout;
  bool allows_counters = true;
  bool watches_always = false;
  std::string spool;
  Fields agent_environment;
  std::vector<std::string> complaints;  // one sentence for each argument that was ignored
};

// Never fails: a mistake in plugstack.conf must not stop a job.
Site parse_site(const std::vector<std::string>& arguments);

// Whether a step with these options is watched, if it has GPUs, only because the site has always=watch.
// The options about alerts alone ask for no more than that.
bool is_unasked(const Site& site, const GivenOptions& given);

// The user's options over the site's defaults, within the site's limits.
// Appends a sentence to `notes` if a limit overrules a value that the user chose.
GivenOptions apply_site(const Site& site, GivenOptions given, std::vector<std::string>& notes);

}  // namespace gpu_profile
