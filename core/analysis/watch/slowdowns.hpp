// Says what changed when a run's steps became slower.
#pragma once

#include "core/analysis/watch/whole_run.hpp"

namespace gpu_profile {

JudgedSlowdown judge_slowdown(const Slowdown& slowdown, const RunWatch& watch, const UserCode& user_code);

// For the window that the slowdown opened, whose findings are in their final order.
WindowChange change_before(JudgedSlowdown slowdown, const Program& window);

}  // namespace gpu_profile
