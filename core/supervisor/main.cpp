// gpu-profile-supervisor: started by the plugin, as the user, with a socket as stdin and stdout.
// With the arguments VERB JOB STEP, it is the step through which gpu-profile start reaches an agent.
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/session/remote_control.hpp"
#include "core/supervisor/supervisor.hpp"

int main(int count, char** words) {
  using namespace gpu_profile;
  // SIGTERM too: when a job is cancelled there is still a report to write, and every wait has a deadline.
  ignore_signals();
  try {
    LineChannel plugin(STDIN_FILENO, STDOUT_FILENO);
    if (count == 4) {
      for (const auto& [profile, done, text] : command_profiles_here(words[1], words[2], words[3]))
        plugin.send({{"profile", profile}, {done ? "done" : "refused", "1"}, {"text", text}});
      return 0;
    }
    auto request = to_request(plugin.receive(Deadline(5s)).value_or(Fields()));
    if (!request) {
      tell_user("the supervisor is started by srun --gpu-profile, not by hand");
      return 2;
    }
    settle_folder(*request);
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
