// Ends the agent, with status 0, when it is stuck where no deadline of its own can help: inside MPI's
// start or end, or on a stalled disk. Any other status would show in the job's accounting.
#pragma once

#include <atomic>
#include <string>

#include "core/base/clock.hpp"

namespace gpu_profile {

// The process ends after `timeout` unless this is called again. `stage` is a literal for the log, or null
// if that end is no failure. If `terminated` is given, the process also ends as soon as that is true.
void end_process_after(Time timeout, const char* stage, const std::atomic<bool>* terminated = nullptr);

// Tells the log and the supervisor why, so that nobody waits for the other agents, and ends the process.
[[noreturn]] void give_up(const std::string& why, bool disk_stalled = false);

}  // namespace gpu_profile
