// Finds the children of this process, and theirs.
#pragma once

#include <map>
#include <string_view>
#include <vector>

namespace gpu_profile {

// It goes through all of /proc, since not every kernel lists a thread's children, and a process may have
// thousands of threads. Each process there is asked for its parent only once.
class Descendants {
 public:
  // Without processes of ours. It may take a few calls to find all on a busy host, and some may have ended.
  std::vector<int> find();

 private:
  std::map<int, int> parents_;  // 0 for one that is of no interest
};

// Whether a thread or process with that name in /proc is one of ours.
inline bool is_our_name(std::string_view name) {
  return name.starts_with("gpu-profile");
}

// Whether it has ended, even if nobody has waited for it yet, or has become a program of ours.
bool has_left(int process);

}  // namespace gpu_profile
