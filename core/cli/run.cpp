// gpu-profile run
#include <fmt/chrono.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/base/secrets.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/recording/facts.hpp"
#include "core/session/endings.hpp"
#include "core/session/injection.hpp"
#include "core/session/socket.hpp"
#include "core/session/supervisor_request.hpp"
#include "core/session/typed_path.hpp"

namespace gpu_profile {
namespace {

// The exit codes that a shell gives, so that a script sees the same with and without gpu-profile run.
constexpr int exit_cannot_execute = 126;
constexpr int exit_not_found = 127;
constexpr int exit_signal_base = 128;

std::atomic<pid_t> command_pid{0};

GivenOptions parse_options(const RunArguments& arguments) {
  GivenOptions given{{std::string(extras_option), ""}};
  try {
    for (const auto& [name, value] : arguments.options)
      give_option(given, *find_option(name), value, "--" + name);
    check_home_in_pattern(field(given, "output"));
    settled_user_code(field(given, "user-code"), "/");
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what());
  }
  if (parse_settings(given).bind == BindMode::single) {
    throw UsageError("--bind=single needs the plugin, which alone can set each task's visible GPUs");
  }
  return given;
}

Request request_for(const GivenOptions& given, const std::vector<std::string>& command) {
  const std::string job = environment_variable("SLURM_JOB_ID").value_or("");
  JobNames names = job_names(job, "run", environment_variable);
  if (job.empty()) {
    names.job = names.array_job = fmt::format("{:%Y%m%d-%H%M%S}", fmt::localtime(std::time(nullptr)));
    names.step = std::to_string(::getpid());
    names.name = std::filesystem::path(without_secrets(command[0])).filename();
  }
  std::vector<std::string> notes;
  Request request = make_request(Site(), given, names, std::filesystem::current_path(), notes);
  if (job.empty()) request.session.job = request.session.step = "";
  if (!job.empty()) request.nodes = job_nodes(environment_variable);
  request.script_pid = ::getpid();
  return request;
}

// Returns the session, and puts it into this process's environment. Nothing if there is to be none.
std::optional<Session> start_profile(const GivenOptions& given, const std::vector<std::string>& command) {
  forget_inherited_profile();
  // An srun in the command is part of this profile, and must not start one of its own.
  ::unsetenv(options_variable);
  for (const auto& [name, value] : own_environment()) {
    if (name.find("_SLURM_SPANK_OPTION_gpu_profile_") != std::string::npos) ::unsetenv(name.c_str());
  }
  if (parse_settings(given).off) {
    // Nor is such an srun watched under always=watch.
    ::setenv(options_variable, encode_fields(given).c_str(), 1);
    return std::nullopt;
  }
  if (const auto tool = rival_tool(environment_variable, command)) {
    tell_user(stepping_aside_for(*tool));
    return std::nullopt;
  }
  try {
    std::optional<Session> session = start_script_supervisor(request_for(given, command), own_environment());
    if (!session) return std::nullopt;
    for (const auto& [name, value] : injection_variables(*session, environment_variable, command)) {
      ::setenv(name.c_str(), value.c_str(), 1);
    }
    return session;
  } catch (const std::exception& error) {
    tell_user(std::string(error.what()) + "; the command runs unprofiled");
    return std::nullopt;
  }
}

// A terminal's signals reach the command by themselves; those sent to this process are passed on.
void pass_signals_on() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
    if (info->si_code != SI_KERNEL && command_pid > 0) ::kill(command_pid, signal);
  };
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    struct sigaction before {};
    // One that is ignored stays so for the command, as under nohup.
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      ::sigaction(signal, &action, nullptr);
  }
}

TaskEnd run_to_its_end(std::vector<std::string> command) {
  pass_signals_on();
  pid_t pid = 0;
  if (const int error =
          ::posix_spawnp(&pid, command[0].c_str(), nullptr, nullptr, as_c_array(command).data(), environ)) {
    tell_user("cannot run " + command[0] + ": " + std::strerror(error));
    return {recording::fact::script, 0,
            W_EXITCODE(error == ENOENT ? exit_not_found : exit_cannot_execute, 0)};
  }
  command_pid = pid;
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  command_pid = 0;
  return {recording::fact::script, pid, status};
}

}  // namespace

int run_command(const RunArguments& arguments) {
  if (arguments.command.empty()) throw UsageError("put -- before the command to profile");
  const std::optional<Session> session = start_profile(parse_options(arguments), arguments.command);
  const TaskEnd end = run_to_its_end(arguments.command);
  if (session && notify_and_wait(session->token, Endpoint::script_exit, ::geteuid(),
                                 Deadline(session->finish_timeout + script_finish_margin),
                                 to_fields(end)) == NoticeResult::nobody_there)
    tell_user(supervisor_was_killed(session->shown_folder));
  return WIFSIGNALED(end.status) ? exit_signal_base + WTERMSIG(end.status) : WEXITSTATUS(end.status);
}

}  // namespace gpu_profile
