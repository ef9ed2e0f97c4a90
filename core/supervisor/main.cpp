// gpu-profile-supervisor: started by the plugin, as the user, with a socket as stdin and stdout.
// With the arguments VERB JOB STEP, it is the step through which gpu-profile start reaches an agent.
#include <unistd.h>

#include "core/base/quiet.hpp"
#include "core/base/self.hpp"
#include "core/session/remote_control.hpp"
#include "core/supervisor/supervisor.hpp"

int main(int count, char** words) {
  using namespace gpu_profile;
  // The plugin sends its request at once, so this only ends a supervisor that was started by hand.
  constexpr Time request_timeout = 5s;
  // It ignores SIGTERM too, because a cancelled job still gets a report, and every wait has a deadline.
  ignore_signals();
  try {
    LineChannel plugin(STDIN_FILENO, STDOUT_FILENO);
    if (count == 4) {
      for (const auto& [profile, done, text, data] : command_profiles_here(words[1], words[2], words[3]))
        plugin.send({{"profile", profile}, {done ? "done" : "refused", "1"}, {"text", text}, {"data", data}});
      return 0;
    }
    auto request = to_request(plugin.receive(Deadline(request_timeout)).value_or(Fields()));
    if (!request) {
      tell_user("the supervisor is started by srun --gpu-profile, not by hand");
      return 2;
    }
    keeps_quiet = request->session.unasked;
    settle_folder(*request);
    Supervisor supervisor(*request, plugin);
    if (!request->script_pid) {
      supervisor.watch_step();
    } else if (::fork() == 0) {
      // The fork makes sure that it is no child of the script, which might wait for all of its children.
      supervisor.watch_script();
    }
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  // Returning would run destructors while a thread may still be building reports.
  ::_exit(0);
}
