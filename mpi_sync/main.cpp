// gpu-profile-agent: started by the supervisor, one on each node, in a job step of their own.
#include <unistd.h>

#include "core/base/self.hpp"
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

}  // namespace
}  // namespace gpu_profile

int main() {
  using namespace gpu_profile;
  // "scancel --signal" reaches every step of a job.
  ignore_signals();
  std::signal(SIGTERM, [](int /*signal*/) { terminated = true; });
  try {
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
