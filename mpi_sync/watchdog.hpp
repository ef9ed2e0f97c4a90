// Ends the agent, with status 0, when it is stuck where no deadline of its own can help: inside MPI's
// start or end, or on a stalled disk. Any other status would show in the job's accounting.
#pragma once

#include <unistd.h>

#include <atomic>
#include <thread>

#include "core/os/clock.hpp"
#include "core/os/self.hpp"

namespace gpu_profile {

// The process ends after `patience` unless this is called again. `stage` is a literal for the log.
inline void end_process_after(Time patience, const char* stage) {
  static std::atomic<Time> limit;
  static std::atomic<const char*> current_stage;
  limit = monotonic_now() + patience;
  current_stage = stage;
  [[maybe_unused]] static const bool started = [] {
    std::thread([] {
      while (monotonic_now() < limit.load()) std::this_thread::sleep_for(250ms);
      if (current_stage != nullptr)
        tell_user("the agent on " + host_name() + " timed out " + current_stage.load());
      ::_exit(0);
    }).detach();
    return true;
  }();
}

}  // namespace gpu_profile
