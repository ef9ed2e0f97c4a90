// This process: its host, environment and place on disk, and its voice.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_profile {

std::string host_name();

std::optional<std::string> environment_variable(const char* name);

// Of this process, or of the one with that id.
std::vector<std::string> command_line(const std::string& process = "self");

// The CPUs that the thread may run on, as OS indices. Thread 0 is the calling one.
std::vector<int> allowed_cpus(int thread = 0);

// Returns false, with errno set, if the kernel refuses.
bool set_allowed_cpus(int thread, const std::vector<int>& cpus);

// The absolute path of the plugin, collector, agent, sampler or supervisor with that file name. They lie
// beside the calling module or, for the installed command, in the package's library folder.
std::string installed_file(std::string_view name);

inline constexpr std::string_view collector_file = "libgpu-profile-collector.so";
inline constexpr std::string_view agent_file = "gpu-profile-agent";
inline constexpr std::string_view sampler_file = "gpu-profile-sampler";
inline constexpr std::string_view supervisor_file = "gpu-profile-supervisor";

// Writes "gpu-profile: MESSAGE" to stderr as one printable line.
void tell_user(std::string_view message);

// Ignores every signal that can be sent to a job's steps and can be ignored, faults excepted.
void ignore_signals();

}  // namespace gpu_profile
