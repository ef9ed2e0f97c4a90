// Inside slurmstepd. With privilege, this opens no path and starts nothing: it reads and sets variables
// of the job, and looks up where the collector is. It sends a task's exit status to a socket of the job's
// owner, and waits there, reading nothing, until a deadline that the site sets.
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/quiet.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/recording/facts.hpp"
#include "core/session/endings.hpp"
#include "core/session/injection.hpp"
#include "core/session/socket.hpp"
#include "core/session/supervisor_request.hpp"
#include "core/session/unasked.hpp"
#include "spank/contexts.hpp"
#include "spank/task_binding.hpp"

namespace gpu_profile::remote {
namespace {

// A task's start waits for the agent's answer, so if the agent is stuck the task soon runs unprofiled.
constexpr Time session_answer_timeout = 2s;

// A plugin that stands before us in plugstack.conf, as pyxis may, takes a task into its container before
// prepare_task. So this is noted beforehand.
struct HostView {
  std::pair<dev_t, ino_t> root = root_folder();
  std::string collector = installed_file(collector_file);

  [[nodiscard]] bool is_left() const { return root != root_folder(); }

  static std::pair<dev_t, ino_t> root_folder() {
    struct stat status {};
    ::stat("/", &status);
    return {status.st_dev, status.st_ino};
  }
};

const HostView& host_view() {
  static const auto& view = *new HostView;
  return view;
}

std::optional<Session> job_session(const Spank& spank) {
  return to_session(decode_fields(spank.job_variable(session_variable).value_or("")));
}

// Empty unless this is a later part of a heterogeneous step, which srun's session does not reach.
std::string token_without_session(const Spank& spank) {
  const std::string token = spank.job_variable(token_variable).value_or("");
  return is_token(token) && !spank.job_variable(session_variable) ? token : "";
}

std::optional<Session> step_session(const Spank& spank) {
  const std::string token = token_without_session(spank);
  if (token.empty()) return job_session(spank);
  const Descriptor agent = connect_from_job(token, Endpoint::sessions);
  const auto answer = agent && await(agent.get(), POLLIN, Deadline(session_answer_timeout))
                          ? receive_message(agent)
                          : std::nullopt;
  return answer ? to_session(answer->fields) : std::nullopt;
}

// False for a step that only inherited the variable, as an mpirun's daemons do.
bool owns(const Spank& spank, const Session& session) {
  return session.step == spank.step_name();
}

bool script_has_gpus(const Spank& spank) {
  return spank.job_variable("SLURM_JOB_GPUS") || spank.job_variable("SLURM_GPUS_ON_NODE") ||
         spank.job_variable("SLURM_SHARDS_ON_NODE");
}

std::optional<Session> start_script_profile(const Spank& spank) {
  const GivenOptions given = decode_fields(spank.job_variable(options_variable).value_or(""));
  const std::string token = spank.job_variable(script_variable).value_or("");
  if (parse_settings(given).off || !is_token(token)) return std::nullopt;
  const Site site = spank.site();
  keeps_quiet = is_unasked(site, given);
  if (keeps_quiet ? !script_has_gpus(spank) || may_run_rival_tool(spank.command()) : given.empty())
    return std::nullopt;

  if (const auto tool = injected_tool(spank.job_variables())) {
    tell_user(stepping_aside_for(*tool));
    return std::nullopt;
  }

  if (host_view().is_left()) {
    tell_user(
        "this script runs unprofiled, because it is in its container before gpu-profile can start. Give "
        "--container-image to srun instead of sbatch, or ask the administrator to put gpu-profile before "
        "pyxis in plugstack.conf");
    return std::nullopt;
  }

  std::vector<std::string> notes;
  Request request = make_request(site, given, spank.job_names(spank.job_variables()),
                                 std::filesystem::current_path(), notes);
  std::for_each(notes.begin(), notes.end(), tell_user);
  request.session.token = token;
  request.session.inherited = true;
  expect_pyxis(request.session, spank.job_variables());
  request.nodes = job_nodes(spank.job_variables());
  request.script_pid = ::getpid();
  if (!request.on_alert.empty()) request.job_environment = spank.job_environment();

  Environment environment = variables_to_reach_slurm(spank.job_variables());
  if (const auto path = spank.job_variable("PATH")) environment["PATH"] = *path;
  std::optional<Session> session = start_script_supervisor(request, environment);
  if (!session && !request.session.unasked) spank.set_job_variable(refused_variable, "1");
  return session;
}

}  // namespace

void prepare_step(const Spank& spank) {
  if (spank.is_script() &&
      (spank.job_variable(options_variable) || (script_has_gpus(spank) && spank.site().watches_always)))
    spank.set_job_variable(script_variable, make_token());
  if (spank.job_variable(token_variable)) prepare_binding(spank);
  if (spank.job_variable(script_variable) || spank.job_variable(token_variable) ||
      spank.job_variable(session_variable))
    host_view();
}

void prepare_task(const Spank& spank) {
  const std::optional<Session> session =
      spank.is_script() ? start_script_profile(spank) : step_session(spank);
  if (!session) return;
  keeps_quiet = session->unasked;
  // Another tool's injection is left in place. An agent that sees such a process reports it as a problem.
  if (injected_tool(spank.job_variables())) return;
  for (const auto& [name, value] :
       injection_variables(*session, spank.job_variables(), spank.command(), host_view().collector)) {
    spank.set_job_variable(name.c_str(), value);
  }
  // A script's own binding is left as it is: the steps and launchers that it starts inherit it.
  if (!spank.is_script() && owns(spank, *session)) bind_task(spank, *session);
}

void hold_task(const Spank& spank) {
  std::string token = token_without_session(spank);
  if (spank.is_script()) {
    token = spank.job_variable(script_variable).value_or("");
  } else if (const auto session = job_session(spank); session && owns(spank, *session)) {
    token = session->token;
  }
  // Tasks end one after another here, and an agent that is stuck must not hold up each of them.
  // Under contain_spank each call has a process of its own, but one that shares this memory.
  static bool timed_out = false;
  if (!is_token(token) || timed_out) return;
  const auto status = spank.item<int>(S_TASK_EXIT_STATUS);
  const Time timeout =
      std::min(spank.site().finish_timeout, WIFSIGNALED(status) ? hurried_finish_timeout : never);
  const Deadline deadline(spank.is_script() ? timeout + script_finish_margin : timeout);
  const TaskEnd end{
      spank.is_script() ? recording::fact::script : std::to_string(spank.item<uint32_t>(S_TASK_GLOBAL_ID)),
      spank.item<pid_t>(S_TASK_PID), status};
  timed_out =
      notify_and_wait(token, spank.is_script() ? Endpoint::script_exit : Endpoint::task_exits,
                      spank.item<uid_t>(S_JOB_UID), deadline, to_fields(end)) == NoticeResult::timed_out;
}

}  // namespace gpu_profile::remote
