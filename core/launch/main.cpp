// gpu-profile-supervisor: started by the plugin, as the user, with a socket as stdin and stdout.
#include <unistd.h>

#include "core/launch/supervisor.hpp"
#include "core/os/self.hpp"

int main() {
  using namespace gpu_profile;
  // SIGTERM too: when a job is cancelled there is still a report to write, and every wait has a deadline.
  ignore_signals();
  try {
    LineChannel plugin(STDIN_FILENO, STDOUT_FILENO);
    const auto request = to_request(plugin.receive(Deadline(5s)).value_or(Fields()));
    if (!request) {
      tell_user("the supervisor is started by srun --gpu-profile, not by hand");
      return 2;
    }
    Supervisor supervisor(*request, plugin);
    if (!request->script_pid) {
      supervisor.watch_step();
    } else if (::fork() == 0) {
      // No child of the script, which might wait for all of its children.
      supervisor.watch_script();
    }
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  // Not return: a thread may still be building reports.
  ::_exit(0);
}
