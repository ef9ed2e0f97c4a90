#include "core/supervisor/alert_commands.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/base/secrets.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/report/json.hpp"

namespace gpu_profile {
namespace {

// Enough to send mail through a slow relay, or to copy a checkpoint. timeout(1) keeps the limit, so that it
// also holds for the command's children, and after the supervisor has gone.
constexpr const char* alert_command_limit = "10m";
constexpr int exit_timed_out = 124;
// Slurm kills what is left of a batch job, so a command that began just before the end gets this long.
constexpr Time alert_command_grace = 2s;
// The log quotes the end of what a failed command said, inside one line.
constexpr const char* quoted_error_bytes = "300";
// tail ends with the command, unless a child of that holds on to its stderr.
constexpr Time tail_timeout = 100ms;

Descriptor memory_file(std::string_view contents) {
  Descriptor file(::memfd_create("alert", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), contents) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    throw_errno("cannot make a file in memory");
  return file;
}

std::string command_input(const Fields& alert, const Session& session) {
  Json document = Json::parse(field(alert, "json"));
  document["job"] = id_json(session.job);
  document["step"] = id_json(session.step);
  document["folder"] = session.folder;
  return document.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

// The job's, without what would profile the command, or a step or a job that it starts.
Environment command_environment(const Request& request) {
  Environment environment = request.job_environment.empty() ? own_environment() : request.job_environment;
  std::erase_if(environment, [](const auto& variable) {
    return has_any(variable.first, {"SLURM_GPU_PROFILE_", "_SLURM_SPANK_OPTION_gpu_profile_"}) ||
           variable.second.ends_with(collector_file);
  });
  const std::string& job = request.session.job;
  if (job.empty()) return environment;
  environment["SLURM_JOB_ID"] = environment["SLURM_JOBID"] = job;
  // One task of an array has the array's own id, which scancel and scontrol take to mean all of its tasks.
  environment["GPU_PROFILE_JOB"] = field(environment, "SLURM_ARRAY_JOB_ID") == job
                                       ? job + "_" + field(environment, "SLURM_ARRAY_TASK_ID")
                                       : job;
  return environment;
}

// Empty if there is nothing to say. A command that cancels the job gets the job's SIGTERM itself.
std::string failure_of(int status) {
  constexpr int exit_signal_base = 128;
  const int code = WIFSIGNALED(status) ? exit_signal_base + WTERMSIG(status) : WEXITSTATUS(status);
  if (code == 0 || code == exit_signal_base + SIGTERM) return {};
  if (code == exit_timed_out) return std::string("timed out (its limit is ") + alert_command_limit + ")";
  return WIFSIGNALED(status) ? "was killed by signal " + std::to_string(WTERMSIG(status))
                             : "exited with " + std::to_string(code);
}

std::string about_command(const std::string& kind) {
  return "the on-alert command for the " + kind + " alert ";
}

}  // namespace

void AlertCommands::start(const Fields& alert) {
  if (request_.on_alert.empty() || alert.contains("ended")) return;
  try {
    const Descriptor input = memory_file(command_input(alert, request_.session));
    Descriptor last_errors = memory_file("");
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    const Descriptor from_command(ends[0]), to_tail(ends[1]);
    // tail bounds the memory, and reads on if the command outlives the supervisor.
    const Child tail(
        {{"/usr/bin/tail", "-c", quoted_error_bytes}, {}, from_command.get(), last_errors.get()});
    const Child command({{"/usr/bin/timeout", "--kill-after=10s", alert_command_limit, "/usr/bin/env",
                          "--chdir=" + request_.working_folder, "/bin/sh", "-c", "--", request_.on_alert},
                         command_environment(request_),
                         input.get(),
                         -1,
                         to_tail.get()});
    running_.push_back(
        {field(alert, "kind"), Deadline(alert_command_grace), std::move(last_errors), tail, command});
  } catch (const std::exception& error) {
    tell_user(about_command(field(alert, "kind")) + "could not be started: " + error.what());
  }
}

void AlertCommands::reap() {
  running_.remove_if([](Running& one) {
    const std::optional<int> status = one.command.wait(Deadline(0s));
    if (!status) return false;
    one.tail.wait(Deadline(tail_timeout));
    if (const std::string failure = failure_of(*status); !failure.empty()) {
      const std::string said =
          without_secrets(join(split(trim(read_from_start(one.last_errors)), '\n'), " "));
      tell_user(about_command(one.kind) + failure + (said.empty() ? "" : ": " + said));
    }
    return true;
  });
}

void AlertCommands::finish() {
  for (Running& one : running_) one.command.wait(one.grace);
  reap();
}

}  // namespace gpu_profile
