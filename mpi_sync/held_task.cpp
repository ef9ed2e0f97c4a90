#include "mpi_sync/held_task.hpp"

#include <sys/socket.h>

#include "core/session/socket.hpp"
#include "mpi_sync/stoppable_sleep.hpp"

namespace gpu_profile {
namespace {

constexpr Time agent_check_period = 100ms;

void release_if_stuck(const std::stop_token& stop, int hook, const std::function<bool()>& agent_has_moved) {
  for (Time stuck{0}; stuck < sign_of_life_timeout;) {
    if (!sleep_unless_stopped(stop, agent_check_period)) return;
    stuck = agent_has_moved() ? 0s : stuck + agent_check_period;
  }
  ::shutdown(hook, SHUT_RDWR);
}

}  // namespace

HeldTask::HeldTask(Descriptor hook, std::function<bool()> agent_has_moved)
    : hook_(hold(std::move(hook))), guard_(release_if_stuck, hook_.get(), std::move(agent_has_moved)) {}

}  // namespace gpu_profile
