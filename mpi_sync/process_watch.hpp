// Finds out how a recording process ends, which a killed one cannot say itself. The agent is not its parent
// and cannot wait for it, so it asks /proc, a pidfd and the cgroup. Each of those may fail to tell.
#pragma once

#include "core/base/descriptor.hpp"
#include "core/session/endings.hpp"

namespace gpu_profile {

class ProcessWatch {
 public:
  explicit ProcessWatch(int pid);

  // Its collector has said that the recording cannot be written.
  void set_unwritable() { end_.unwritable = true; }
  // Its collector has said that it stops. Without an exit code, the process itself runs on.
  void set_leaving(std::optional<int> exit_code);

  // Its collector's connection has closed.
  void hung_up();

  // To be called often. Returns whether something has changed that is worth recording.
  bool poll();

  // Whether no later poll can tell more.
  [[nodiscard]] bool is_settled() const { return is_settled_; }

  // All that can be known now, without waiting.
  ProcessEnd conclude();

  [[nodiscard]] const ProcessEnd& end() const { return end_; }

 private:
  void poll_living();
  void poll_ending();
  void count_oom_kills();

  ProcessEnd end_;
  Descriptor pidfd_;    // empty before Linux 5.3
  uint64_t arguments_;  // the address of its arguments, which an exec changes
  std::string memory_events_;
  uint64_t oom_kills_ = 0;
  Time last_oom_kill_ = -never;
  Deadline next_poll_{0s};
  bool is_settled_ = false;
};

}  // namespace gpu_profile
