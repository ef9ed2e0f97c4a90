// What the files of gpu-profile doctor share.
#pragma once

#include <string>
#include <vector>

#include "core/base/child.hpp"
#include "core/base/fields.hpp"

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

// What srun prints for an option such as --help, whatever job this process is in.
CommandOutput ask_srun(const char* option);

// The lines of a command's output that have one of the parts, as one line that is short enough to quote.
std::string lines_with(const std::string& text, std::initializer_list<std::string_view> parts);

// Such as "slurm 24.11.5", which srun --version may print after errors.
std::string version_in(const std::string& printed);

// The value of --gpu-profile-output that names just that folder.
std::string literal_pattern(const std::string& folder);

// The plugin, its settings and, in a job and if `tries_agents`, the agents.
std::vector<Check> check_slurm(bool tries_agents);

// Apptainer, pyxis and enroot, as far as this host has them.
std::vector<Check> check_containers();

// What has come of the job of doctor --job.
struct TrialJob {
  enum class End : uint8_t { succeeded, failed, not_started };

  End end = End::failed;
  std::vector<std::string> options{};  // those of srun that decide where and how it runs
  std::string folder{};                // of its profile
  std::string log{};                   // what srun printed, but for the tasks' lines
  std::vector<Fields> tasks{};         // see trial.hpp
};

// `options` are the user's for srun. It waits up to `wait` in the queue. Throws if it is interrupted.
TrialJob run_trial_job(const std::vector<std::string>& options, Time wait);

std::vector<Check> check_trial_job(const TrialJob& job);

// Lines for a bug report, each with its label: of this host and Slurm, and of the job's nodes.
using VersionLines = std::vector<std::pair<std::string, std::string>>;
VersionLines versions_here();
VersionLines versions_on_nodes(const TrialJob& job);

}  // namespace gpu_profile
