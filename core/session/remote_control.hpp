// gpu-profile start, stop, status and stacks, on the host of a profile's first agent.
#pragma once

#include <string>
#include <vector>

namespace gpu_profile {

inline constexpr const char* stacks_verb = "stacks";
// A verb may be followed by a blank and an argument: "start 10s" for --for, and this for --json.
inline constexpr const char* json_status_verb = "status json";

struct ControlAnswer {
  std::string profile;  // "12.0", or its folder outside any job
  bool done = false;
  std::string text;
  std::string data{};  // of the commands stacks and status; it comes in a file, since it may be large
};

// From each of this user's profiles that has its first agent here, and is of that job and step,
// where those are not empty.
std::vector<ControlAnswer> command_profiles_here(const std::string& verb, const std::string& job,
                                                 const std::string& step);

}  // namespace gpu_profile
