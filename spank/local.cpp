// Inside srun, as the user: decides what the profile is, and has a supervisor see it through.
#include <cstdlib>
#include <filesystem>

#include "core/os/self.hpp"
#include "spank/contexts.hpp"
#include "spank/step_layout.hpp"

namespace gpu_profile::local {
namespace {

struct Running {
  SupervisorHandle supervisor;
  Time finish_timeout;
};
// No destructor: srun calls finish_profile from an exit handler.
Running* running = nullptr;

// srun's own arguments, without the command that it runs.
std::vector<std::string> srun_arguments(const Spank& spank) {
  std::vector<std::string> arguments = command_line();
  arguments.resize(arguments.size() - std::min(arguments.size(), spank.command().size()));
  return arguments;
}

std::string working_folder(const std::vector<std::string>& arguments) {
  std::string chosen = environment_variable("SLURM_REMOTE_CWD").value_or(".");
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string& argument = arguments[at];
    if ((argument == "-D" || argument == "--chdir") && at + 1 < arguments.size()) {
      chosen = arguments[at + 1];
    } else if (argument.starts_with("--chdir=") || argument.starts_with("-D")) {
      chosen = argument.substr(argument.starts_with("-D") ? 2 : argument.find('=') + 1);
    }
  }
  return std::filesystem::absolute(chosen);
}

// An mpirun starts its daemons with srun. The ranks that those start belong with the ones that
// mpirun starts itself, in the profile of the script.
bool starts_mpi_daemons(const std::vector<std::string>& command) {
  const std::string program = command.empty() ? "" : std::filesystem::path(command[0]).filename().string();
  return program == "orted" || program == "prted" || program.starts_with("hydra_");
}

}  // namespace

void leave_profile_if_off() {
  if (parse_settings(given_options()).off) forget_inherited_profile();
}

void start_profile(const Spank& spank) {
  if (given_options().empty() || parse_settings(given_options()).off || spank.is_script() ||
      running != nullptr)
    return;
  if (starts_mpi_daemons(spank.command()) && session_from_environment()) return;
  forget_inherited_profile();

  const std::vector<std::string> arguments = srun_arguments(spank);
  std::vector<std::string> notes;
  Request request = make_request(spank.site(), given_options(), spank.job_names(environment_variable),
                                 working_folder(arguments), notes);
  Session& session = request.session;
  session.inherited = environment_variable(options_variable) &&
                      std::none_of(arguments.begin(), arguments.end(), [](const std::string& argument) {
                        return argument.starts_with("--gpu-prof");
                      });
  const SrunBinding binding = srun_binding(arguments, environment_variable);
  session.user_binds_cpus = binding.cpus;
  session.user_binds_memory = binding.memory;
  // For a batch script's steps, the script has said them.
  if (!session.inherited || !environment_variable(script_variable))
    std::for_each(notes.begin(), notes.end(), tell_user);
  add_step_layout(spank.item<uint32_t>(S_JOB_ID), spank.item<uint32_t>(S_JOB_STEPID), request);

  running = new Running{{request, own_environment()}, session.finish_timeout};
  if (const auto launched = running->supervisor.await_launch()) {
    ::setenv(session_variable, encode_fields(to_fields(*launched)).c_str(), 1);
  }
}

void finish_profile() {
  // The supervisor keeps the site's deadline itself; the margin is for its last words.
  if (running != nullptr) running->supervisor.finish(running->finish_timeout + 3s);
}

}  // namespace gpu_profile::local
