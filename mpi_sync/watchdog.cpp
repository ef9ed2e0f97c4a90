#include "mpi_sync/watchdog.hpp"

#include <unistd.h>

#include <mutex>
#include <thread>

#include "core/base/self.hpp"
#include "core/session/line_channel.hpp"

namespace gpu_profile {

namespace {

struct Watch {
  std::mutex mutex;
  Time left = never;
  const char* stage = nullptr;
  const std::atomic<bool>* terminated = nullptr;
};

// It counts its own naps, and not the clock, which runs on while a job is suspended.
[[noreturn]] void keep_watch(Watch& watch) {
  constexpr Time nap = 250ms;
  for (;; std::this_thread::sleep_for(nap)) {
    const std::lock_guard lock(watch.mutex);
    if (watch.terminated != nullptr && *watch.terminated) give_up(std::string("got SIGTERM ") + watch.stage);
    watch.left -= nap;
    if (watch.left + nap > Time(0)) continue;
    if (watch.stage == nullptr) ::_exit(0);
    give_up(std::string("timed out ") + watch.stage);
  }
}

}  // namespace

void end_process_after(Time patience, const char* stage, const std::atomic<bool>* terminated) {
  static Watch& watch = *[] {
    auto* made = new Watch;
    std::thread(keep_watch, std::ref(*made)).detach();
    return made;
  }();
  const std::lock_guard lock(watch.mutex);
  watch.left = patience;
  watch.stage = stage;
  watch.terminated = terminated;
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
