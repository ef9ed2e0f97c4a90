#include "mpi_sync/watchdog.hpp"

#include <unistd.h>

#include <mutex>
#include <thread>

#include "core/base/self.hpp"
#include "core/session/line_channel.hpp"

namespace gpu_profile {

namespace {

struct WatchdogState {
  std::mutex mutex;
  Time left = never;
  const char* stage = nullptr;
  const std::atomic<bool>* terminated = nullptr;
};

// It adds up its own sleeps rather than reading the clock, which runs on while a job is suspended.
[[noreturn]] void run_watchdog(WatchdogState& state) {
  // This trades idle wake-ups against how late a deadline or SIGTERM is noticed.
  constexpr Time check_period = 250ms;
  for (;; std::this_thread::sleep_for(check_period)) {
    const std::lock_guard lock(state.mutex);
    if (state.terminated != nullptr && *state.terminated) give_up(std::string("got SIGTERM ") + state.stage);
    state.left -= check_period;
    if (state.left + check_period > Time(0)) continue;
    if (state.stage == nullptr) ::_exit(0);
    give_up(std::string("timed out ") + state.stage);
  }
}

}  // namespace

void end_process_after(Time timeout, const char* stage, const std::atomic<bool>* terminated) {
  static WatchdogState& state = *[] {
    auto* made = new WatchdogState;
    std::thread(run_watchdog, std::ref(*made)).detach();
    return made;
  }();
  const std::lock_guard lock(state.mutex);
  state.left = timeout;
  state.stage = stage;
  state.terminated = terminated;
}

void give_up(const std::string& why, bool disk_stalled) {
  const std::string text = "the agent on " + host_name() + " " + why;
  Fields message{{"type", agent_message::failed}, {"text", text}};
  if (disk_stalled) message["disk"] = "1";
  LineChannel(STDIN_FILENO, STDOUT_FILENO).send(message);
  // The log is on that disk, and srun would block on it.
  if (!disk_stalled) tell_user(text);
  // MPI's exit handlers may wait for dead agents.
  ::_exit(0);
}

}  // namespace gpu_profile
