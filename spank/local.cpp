// Inside srun, as the user: decides what the profile is, and starts a supervisor that runs it.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/base/quiet.hpp"
#include "core/base/self.hpp"
#include "core/session/injection.hpp"
#include "core/session/unasked.hpp"
#include "spank/contexts.hpp"
#include "spank/step_layout.hpp"

namespace gpu_profile::local {
namespace {

// The supervisor keeps the finish timeout itself. srun waits this much longer, so that the supervisor can
// still print its last message and end the agents.
constexpr Time step_finish_margin = 3s;

struct RunningProfile {
  SupervisorHandle supervisor;
  Time finish_timeout;
  std::string folder{};  // as the user should read it; empty unless the job is profiled
};
// No destructor: srun calls finish_profile from an exit handler.
RunningProfile* running = nullptr;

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
  // Making the profile's folder must not create a mistyped working folder, in which the job would then run.
  std::error_code missing;
  return std::filesystem::absolute(std::filesystem::is_directory(chosen, missing) ? chosen : ".");
}

// An mpirun starts its daemons with srun. The ranks that those start belong with the ones that
// mpirun starts itself, in the profile of the script.
bool joins_scripts_profile() {
  const std::vector<std::string> words = command_line();
  return session_from_environment() && std::any_of(words.begin(), words.end(), [](const std::string& word) {
           const std::string program = std::filesystem::path(word).filename();
           return program == "orted" || program == "prted" || program.starts_with("hydra_");
         });
}

bool has_argument(std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = command_line();
  return std::find_first_of(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
}

// srun --async hands its step to the job and ends, without calling start_profile. The command is not known
// yet, but getopt has just stopped where it begins.
bool is_asynchronous() {
  std::vector<std::string> words = command_line();
  words.resize(std::min(words.size(), static_cast<size_t>(optind)));
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word.starts_with("--as") && std::string_view("--async").starts_with(word);
  });
}

bool may_be_heterogeneous() {
  return has_argument({":"}) || environment_variable("SLURM_HET_SIZE");
}

// Our own steps are not watched, nor is one inside a profile that the user asked for, as with gpu-profile
// run.
bool may_be_watched_unasked() {
  const auto around = session_from_environment();
  return !has_argument({own_step_option}) && (!around || around->unasked);
}

enum class Profiled { no, as_asked, if_it_has_gpus };
Profiled profiled = Profiled::no;

}  // namespace

// By the time of start_profile, srun has copied the tasks' environment, and nothing can be taken out.
// What is set then reaches only the first part of a heterogeneous step.
void leave_inherited_profile(const Spank& spank) {
  const bool off = parse_settings(given_options()).off;
  if (off) tell_script_that_user_was_told();
  if (!off && is_asynchronous()) {
    // Its tasks inherit the profile of the script, if there is one.
    if (!session_from_environment() && !given_options().empty() && !environment_variable(refused_variable)) {
      tell_user(
          "a step with --async has no srun to run its profile, so it runs unprofiled. Give --gpu-profile to "
          "sbatch instead, or start the script with 'gpu-profile run'.");
    }
  } else if (!off && !joins_scripts_profile()) {
    if (is_unasked(spank.site(), given_options()) && may_be_watched_unasked()) {
      profiled = Profiled::if_it_has_gpus;
    } else if (!given_options().empty()) {
      profiled = Profiled::as_asked;
    }
  }
  if (off || profiled != Profiled::no) forget_inherited_profile();
  // Whether a step has GPUs is not known yet, and one that has none is to keep its environment.
  if (profiled == Profiled::as_asked || (profiled == Profiled::if_it_has_gpus && may_be_heterogeneous())) {
    static const std::string token = make_token();
    ::setenv(token_variable, token.c_str(), 1);
  }
}

void start_profile(const Spank& spank) {
  if (profiled == Profiled::no || spank.is_script() || running != nullptr) return;
  const auto job = spank.item<uint32_t>(S_JOB_ID), step = spank.item<uint32_t>(S_JOB_STEPID);
  keeps_quiet = is_unasked(spank.site(), given_options());
  if (keeps_quiet &&
      (!step_has_gpus(job, step, may_be_heterogeneous()) || may_run_rival_tool(spank.command())))
    return;
  if (const auto tool = rival_tool(environment_variable, spank.command())) {
    tell_script_that_user_was_told();
    return tell_user(stepping_aside_for(*tool));
  }

  const std::vector<std::string> arguments = srun_arguments(spank);
  std::vector<std::string> notes;
  Request request = make_request(spank.site(), given_options(), spank.job_names(environment_variable),
                                 working_folder(arguments), notes);
  Session& session = request.session;
  session.token = environment_variable(token_variable).value_or(session.token);
  session.inherited =
      session.unasked || (environment_variable(options_variable) &&
                          std::none_of(arguments.begin(), arguments.end(), [](const std::string& argument) {
                            return argument.starts_with("--gpu-prof");
                          }));
  expect_pyxis(session, environment_variable);
  const SrunBinding binding = srun_binding(arguments, environment_variable);
  session.user_binds_cpus = binding.cpus;
  session.user_binds_memory = binding.memory;
  // A step that inherits its options from a batch script does not repeat the notes that the script printed.
  if (!session.inherited || !environment_variable(script_variable))
    std::for_each(notes.begin(), notes.end(), tell_user);
  add_step_layout(job, step, request);

  Environment environment = own_environment();
  if (const auto cluster = other_cluster()) environment["SLURM_WORKING_CLUSTER"] = *cluster;
  running = new RunningProfile{{request, environment}, session.finish_timeout};
  if (const auto launched = running->supervisor.await_launch()) {
    running->folder = launched->shown_folder;
    ::setenv(session_variable, encode_fields(to_fields(*launched)).c_str(), 1);
  }
}

void finish_profile() {
  if (running == nullptr || running->supervisor.finish(running->finish_timeout + step_finish_margin) ||
      running->folder.empty())
    return;
  tell_user(supervisor_was_killed(running->folder));
}

}  // namespace gpu_profile::local
