// The pause of a thread that keeps watch. Such a thread adds up its pauses rather than reading the clock,
// which runs on while a job is suspended.
#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "core/base/clock.hpp"

namespace gpu_profile {

// Returns false, at once, when the thread is asked to stop.
inline bool sleep_unless_stopped(const std::stop_token& stop, Time pause) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
}

}  // namespace gpu_profile
