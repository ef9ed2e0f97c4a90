// What is said of a job while it runs: its alerts in the log, and its state for gpu-profile status.
#pragma once

#include "core/model/watch.hpp"

namespace gpu_profile {

// Of its end, if it has ended. The first line has all of its text, and any stacks follow.
std::string alert_log_text(const Alert& alert);

// Indented lines, which follow the one about the window.
std::string run_status_text(const RunWatch& watch);

}  // namespace gpu_profile
