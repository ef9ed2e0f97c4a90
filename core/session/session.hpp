// What is decided once for a profile, and followed by every hook, agent and collector.
#pragma once

#include <optional>
#include <string>

#include "core/base/fields.hpp"
#include "core/options/options.hpp"
#include "core/options/site.hpp"

namespace gpu_profile {

// Variables whose names start with SLURM survive --export=NONE.
inline constexpr const char* session_variable = "SLURM_GPU_PROFILE_SESSION";
// The session's token alone, which is known early enough to reach all parts of a heterogeneous step.
inline constexpr const char* token_variable = "SLURM_GPU_PROFILE_TOKEN";
// The options given to sbatch or salloc, for the job's batch step and its sruns.
inline constexpr const char* options_variable = "SLURM_GPU_PROFILE_OPTIONS";
// The token of the batch step's profile, whose supervisor hears from the script's sruns.
inline constexpr const char* script_variable = "SLURM_GPU_PROFILE_SCRIPT";
// Set in a batch script that has been told why it runs unprofiled, so that its steps do not repeat it.
inline constexpr const char* refused_variable = "SLURM_GPU_PROFILE_REFUSED";
// For the agents: how many tasks each node runs, as Fields by node name.
inline constexpr const char* tasks_variable = "SLURM_GPU_PROFILE_TASKS";
inline constexpr const char* cuda_injection_variable = "CUDA_INJECTION64_PATH";
inline constexpr const char* nvtx_injection_variable = "NVTX_INJECTION64_PATH";

struct Session {
  std::string token;         // random; names the sockets, and marks the folder
  std::string folder;        // absolute; a host where the name is taken uses the next free one
  std::string shown_folder;  // as the user should read it: relative if it was given so
  std::string job;
  std::string step;  // a number, "batch" or "interactive"
  std::string name;
  Time launched_wall{0};
  GivenOptions options;  // with the site's defaults and limits applied
  std::optional<uint64_t> max_job_size;
  Time finish_timeout = default_finish_timeout;
  // Nobody asked for this profile by name, so it leaves no trace unless a process uses a GPU.
  bool inherited = false;
  // It runs only because the site has always=watch, so it says nothing unless there is an alert.
  bool unasked = false;
  std::string spool;  // the site's folder for metrics and digests; empty if it has none
  // The user chose a binding with an option of srun.
  bool user_binds_cpus = false;
  bool user_binds_memory = false;
};

std::string make_token();

// Whether `text` could have come from make_token, and is thus safe in a file or socket name.
bool is_token(std::string_view text);

// The names of these fields are part of the recording format.
Fields to_fields(const Session& session);

// Nothing if the fields have no valid token.
std::optional<Session> to_session(const Fields& fields);

std::optional<Session> session_from_environment();

}  // namespace gpu_profile
