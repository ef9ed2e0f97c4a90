#include "mpi_sync/held_task.hpp"

#include <sys/socket.h>

#include <condition_variable>

#include "core/session/socket.hpp"

namespace gpu_profile {
namespace {

constexpr Time agent_check_period = 100ms;

// It adds up its own sleeps rather than reading the clock, which runs on while a job is suspended.
void release_if_stuck(const std::stop_token& stop, int hook, const std::function<bool()>& agent_has_moved) {
  std::mutex mutex;
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex);
  for (Time stuck{0}; stuck < sign_of_life_timeout;
       stuck = agent_has_moved() ? 0s : stuck + agent_check_period) {
    if (sleeper.wait_for(lock, stop, agent_check_period, [&] { return stop.stop_requested(); })) return;
  }
  ::shutdown(hook, SHUT_RDWR);
}

}  // namespace

HeldTask::HeldTask(Descriptor hook, std::function<bool()> agent_has_moved)
    : hook_(hold(std::move(hook))), guard_(release_if_stuck, hook_.get(), std::move(agent_has_moved)) {}

}  // namespace gpu_profile
