// Whether processes that make no progress hang, and who holds them up.
#pragma once

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "core/watch/members.hpp"

namespace gpu_profile {

// NCCL's watchdog ends a PyTorch job after ten minutes, unless the program has chosen another time. Whatever
// keeps ranks waiting in a collective is announced before that.
inline constexpr Time longest_patience = 8min;

struct Pause {
  WatchedIds processes;  // none of which has made progress since then
  Time since{0}, length{0};
  bool is_patience_given = false;  // by --gpu-profile-hang-after
  bool is_server = false;          // by --gpu-profile-step=none
};

struct PauseVerdict {
  RunState state = RunState::unknown;
  std::optional<Alert> alert{};  // if they hang
};

// Whether the stack is that of a wait for a message, as of a server that has no request.
bool awaits_message(const Stack& stack);

// `stacks` were taken during the pause. They may lack any process, as they do under no-stacks.
PauseVerdict judge_pause(const Pause& pause, const Members& members, const JobStacks& stacks);

}  // namespace gpu_profile
