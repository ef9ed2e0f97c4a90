// Finds out how a process that records ends, which a killed one cannot say itself. It is not the agent's
// child, so each source of that may fail, and what none tells stays unknown.
#pragma once

#include "core/base/descriptor.hpp"
#include "core/session/endings.hpp"

namespace gpu_profile {

class ProcessWatch {
 public:
  explicit ProcessWatch(int pid);

  // As its collector has told: the recording cannot be written; the process exits, or else runs on.
  void set_unwritable() { end_.unwritable = true; }
  void set_leaving(std::optional<int> exit_code);

  // Its collector's connection has closed.
  void hung_up();

  // To be called often. Returns whether there is news worth recording.
  bool look();

  // Whether no later look can tell more.
  [[nodiscard]] bool is_settled() const { return is_settled_; }

  // All that can be known now, without waiting.
  ProcessEnd conclude();

  [[nodiscard]] const ProcessEnd& end() const { return end_; }

 private:
  void look_at_living();
  void look_at_ending();
  void count_kills_for_memory();

  ProcessEnd end_;
  Descriptor handle_;   // a pidfd, from Linux 5.3 on
  uint64_t arguments_;  // their address in its memory
  std::string memory_events_;
  uint64_t kills_for_memory_ = 0;
  Time last_kill_for_memory_ = -never;
  Deadline next_look_{0s};
  bool is_settled_ = false;
};

}  // namespace gpu_profile
