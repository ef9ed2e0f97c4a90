// The folder of a profile: claiming it, and the recordings in it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/descriptor.hpp"

namespace gpu_profile::recording {

inline constexpr std::string_view recordings_folder = "recordings";
inline constexpr std::string_view recording_suffix = ".gpurec";
inline constexpr std::string_view agent_recording_suffix = ".agent.gpurec";

// The folder among `wanted`, `wanted`-2, ... that the profile with this token has claimed.
std::optional<std::string> find_folder(const std::string& wanted, const std::string& token);

// That folder, which is made with mode 0700 under the first free name if there is none yet. Any
// number of processes, on any hosts, may ask at once. Throws if it cannot be made.
std::string claim_folder(const std::string& wanted, const std::string& token);

// Why claim_folder would fail, as far as that shows without making anything.
std::optional<std::string> why_unclaimable(const std::string& wanted);

// Makes the empty recording of a process, or of this host's agent. Throws if it cannot.
Descriptor create_process_recording(const std::string& folder, const std::string& host, int pid);
Descriptor create_agent_recording(const std::string& folder, const std::string& host, int part = 0);

// Whether the first file that create_agent_recording made for this process no longer exists.
bool is_agent_recording_gone(const std::string& folder, const std::string& host);

// The paths of the recordings in a profile's folder, sorted; those of one host if it is given.
std::vector<std::string> list_recordings(const std::string& folder,
                                         const std::optional<std::string>& host = {});

bool has_process_recording(const std::string& folder);

// Where the first agent keeps what it knows of the whole run.
std::string watch_path(const std::string& folder);

// No process may add a recording from now on. Some launchers save their environment in a file, from
// which a later job would otherwise join this profile.
void mark_ended(const std::string& folder);
bool has_ended(const std::string& folder);

// The host in a recording's name; empty if it has been renamed.
std::string host_in_name(const std::string& path);

// Removes a claimed folder in which no process recorded. Files of anybody else stay, and it with them.
void release_folder(const std::string& folder, const std::string& token);

}  // namespace gpu_profile::recording
