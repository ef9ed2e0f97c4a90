// gpu-profile-agent: started by the supervisor, one on each node, in a job step of their own.
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/supervisor/agent_commands.hpp"
#include "core/supervisor/agent_network.hpp"
#include "mpi_sync/agent.hpp"
#include "mpi_sync/watchdog.hpp"

namespace gpu_profile {
namespace {

std::atomic<bool> terminated{false};

std::optional<int> tasks_on_this_node() {
  const Fields tasks = decode_fields(environment_variable(tasks_variable).value_or(""));
  const std::string host = host_name();
  for (const std::string& name :
       {environment_variable("SLURMD_NODENAME").value_or(""), host, host.substr(0, host.find('.'))}) {
    if (const auto count = parse_number<int>(field(tasks, name))) return count;
  }
  return std::nullopt;
}

// mpirun and its daemons end the agents on a signal that Slurm sends to the whole job, and handle some even
// if they were ignored. So they are blocked, which lasts through exec.
[[noreturn]] void become(std::vector<std::string> words, std::initializer_list<int> wanted_signals) {
  if (words.empty()) throw std::runtime_error("no program is named");
  sigset_t blocked;
  ::sigfillset(&blocked);
  for (const int number : wanted_signals) {
    ::sigdelset(&blocked, number);
    std::signal(number, SIG_DFL);
  }
  ::sigprocmask(SIG_BLOCK, &blocked, nullptr);
  ::execvp(words[0].c_str(), as_c_array(words).data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + words[0]);
}

// The daemon ends with mpirun.
[[noreturn]] void become_daemon(std::vector<std::string> words) {
  // Before the daemon's name stand the options that mpirun meant for srun.
  words.erase(words.begin(), std::find_if(words.begin(), words.end(),
                                          [](const std::string& word) { return !word.starts_with('-'); }));
  choose_network_of_daemon(words);
  become(std::move(words), {SIGCHLD});
}

}  // namespace
}  // namespace gpu_profile

int main(int count, char** words) {
  using namespace gpu_profile;
  // "scancel --signal" reaches every step of a job.
  ignore_signals();
  std::signal(SIGTERM, [](int /*signal*/) { terminated = true; });
  try {
    const std::string_view role = count > 1 ? words[1] : "";
    if (role == launcher_argument) become({words + 2, words + count}, {SIGCHLD, SIGINT});
    if (role == daemon_argument) become_daemon({words + 2, words + count});
    auto session = session_from_environment();
    if (!session) {
      tell_user("the agent is started by srun --gpu-profile, not by hand");
      return 2;
    }
    Agent(std::move(*session), tasks_on_this_node(), terminated).run();
  } catch (const std::exception& error) {
    give_up(std::string("gave up: ") + error.what());
  }
  // A failed step would show in the job's accounting, and MPI's exit handlers may wait for dead agents.
  ::_exit(0);
}
