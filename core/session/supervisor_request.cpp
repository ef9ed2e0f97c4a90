#include "core/session/supervisor_request.hpp"

#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/secrets.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/socket.hpp"
#include "core/session/typed_path.hpp"

namespace gpu_profile {
namespace {

// The supervisor answers well before this unless the output folder's disk has stalled.
constexpr Time launch_timeout = 9s;

}  // namespace

Fields to_fields(const Request& request) {
  Fields fields{{"type", "request"},
                {"working-folder", request.working_folder},
                {"default-name", request.default_name},
                {"on-alert", request.on_alert}};
  for (size_t index = 0; index < request.nodes.size(); ++index) {
    const NodeSet& nodes = request.nodes[index];
    add_fields_under(fields, "nodes." + std::to_string(index) + ".",
                     {{"names", nodes.names},
                      {"count", std::to_string(nodes.count)},
                      {"group", nodes.het_group ? std::to_string(*nodes.het_group) : ""}});
  }
  add_fields_under(fields, "session.", to_fields(request.session));
  add_fields_under(fields, "tasks.", request.tasks);
  add_fields_under(fields, "agent-env.", request.agent_environment);
  add_fields_under(fields, "job-env.", request.job_environment);
  if (request.script_pid) fields["script-pid"] = std::to_string(*request.script_pid);
  return fields;
}

std::optional<Request> to_request(const Fields& fields) {
  const auto session = to_session(fields_under(fields, "session."));
  if (!session) return std::nullopt;
  Request request{*session,
                  {},
                  fields_under(fields, "tasks."),
                  fields_under(fields, "agent-env."),
                  parse_number<int>(field(fields, "script-pid")),
                  field(fields, "working-folder"),
                  field(fields, "default-name"),
                  field(fields, "on-alert"),
                  fields_under(fields, "job-env.")};
  for (Fields nodes;
       !(nodes = fields_under(fields, "nodes." + std::to_string(request.nodes.size()) + ".")).empty();) {
    request.nodes.push_back({field(nodes, "names"), parse_number<int>(field(nodes, "count")).value_or(1),
                             parse_number<int>(field(nodes, "group"))});
  }
  return request;
}

JobNames job_names(const std::string& job, const std::string& step, const VariableLookup& lookup) {
  std::optional<std::string> user = lookup("SLURM_JOB_USER");
  if (const passwd* account = user ? nullptr : ::getpwuid(::getuid())) user = account->pw_name;
  // Outside an array, %A and %a are what sbatch makes of them.
  return {job,
          step,
          without_secrets(lookup("SLURM_JOB_NAME").value_or("")),
          lookup("SLURM_ARRAY_JOB_ID").value_or(job),
          lookup("SLURM_ARRAY_TASK_ID").value_or("4294967294"),
          user.value_or(std::to_string(::getuid()))};
}

std::vector<NodeSet> job_nodes(const VariableLookup& lookup) {
  const int groups = parse_number<int>(lookup("SLURM_HET_SIZE").value_or("")).value_or(1);
  std::vector<NodeSet> all;
  for (int group = 0; group < groups; ++group) {
    const std::string suffix = groups > 1 ? "_HET_GROUP_" + std::to_string(group) : "";
    const auto names = lookup(("SLURM_JOB_NODELIST" + suffix).c_str());
    if (!names) break;
    all.push_back(
        {*names, parse_number<int>(lookup(("SLURM_JOB_NUM_NODES" + suffix).c_str()).value_or("")).value_or(1),
         groups > 1 ? std::optional(group) : std::nullopt});
  }
  return all;
}

Environment variables_to_reach_slurm(const VariableLookup& lookup) {
  Environment environment;
  for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_WORKING_CLUSTER", "SLURM_JWT",
                           "SLURM_SACK_SOCKET", "HOME", "USER", "LOGNAME"}) {
    if (const auto value = lookup(name)) environment[name] = *value;
  }
  return environment;
}

Request make_request(const Site& site, const GivenOptions& given, const JobNames& names,
                     const std::string& working_folder, std::vector<std::string>& notes) {
  Request request;
  request.agent_environment = site.agent_environment;
  notes.insert(notes.end(), site.complaints.begin(), site.complaints.end());
  Session& session = request.session;
  session.token = make_token();
  session.job = names.job;
  session.step = names.step;
  session.name = names.name;
  session.launched_wall = wall_now();
  session.options = apply_site(site, given, notes);
  request.on_alert = parse_settings(session.options).on_alert;
  session.options.erase("on-alert");
  session.unasked = is_unasked(site, given);
  session.spool = site.spool;
  try {
    if (const auto globs = session.options.find("user-code"); globs != session.options.end())
      globs->second = settled_user_code(globs->second, working_folder);
  } catch (const std::invalid_argument& error) {
    session.options.erase("user-code");
    notes.push_back(std::string("ignoring the user's code: ") + error.what());
  }
  session.max_job_size = site.max_job_size;
  session.finish_timeout = site.finish_timeout;
  const std::string pattern =
      parse_settings(session.options).output.value_or(std::string(default_output_pattern));
  session.shown_folder = expand_output_pattern(pattern, names).value_or(pattern);
  // A job's name is never a home folder.
  if (session.shown_folder.starts_with('~') && !pattern.starts_with('~')) session.shown_folder[0] = '_';
  session.folder = normal_path(std::filesystem::path(working_folder) / session.shown_folder);
  request.working_folder = working_folder;
  request.default_name = expand_output_pattern(default_output_pattern, names).value_or("");
  return request;
}

void settle_folder(Request& request) {
  Session& session = request.session;
  // For a batch script's steps, the script has said it.
  const auto tell = [&](const std::string& note) {
    if (!session.inherited || !environment_variable(script_variable)) tell_user(note);
  };
  std::filesystem::path folder = request.default_name;
  try {
    folder = expand_home(session.shown_folder);
  } catch (const std::invalid_argument& error) {
    tell(std::string("the output ") + error.what() + "; using the default");
  }
  const bool is_filled = is_folder_to_fill(folder, request.working_folder);
  session.shown_folder = normal_path(is_filled ? folder / request.default_name : folder);
  session.folder = normal_path(std::filesystem::path(request.working_folder) / session.shown_folder);
  if (!is_filled && is_other_folder(session.folder))
    tell(session.shown_folder +
         " exists, so the profile goes beside it; end the name with / to put it inside");
}

SupervisorHandle::SupervisorHandle(const Request& request, const Environment& environment)
    : SupervisorHandle(socket_pair(), environment) {
  channel_.send(to_fields(request));
}

SupervisorHandle::SupervisorHandle(std::pair<Descriptor, Descriptor> ends, const Environment& environment)
    : socket_(std::move(ends.first)),
      process_({{installed_file(supervisor_file)},
                environment,
                ends.second.get(),
                ends.second.get(),
                STDERR_FILENO}),
      channel_(socket_.get(), socket_.get()) {}

std::optional<Session> SupervisorHandle::await_launch() {
  const auto answer = channel_.receive(Deadline(launch_timeout));
  if (answer) return to_session(*answer);
  tell_user(channel_.ended() ? "the supervisor failed; the job runs unprofiled"
                             : "the output folder's disk does not answer; the job runs unprofiled");
  process_.end_by(Deadline(0s));
  return std::nullopt;
}

bool SupervisorHandle::finish(Time timeout) {
  const bool was_killed = process_.wait(Deadline(0s)).has_value();
  channel_.send({{"type", agent_message::finish}});
  ::shutdown(socket_.get(), SHUT_WR);
  process_.end_by(Deadline(timeout));
  return !was_killed;
}

std::string supervisor_was_killed(const std::string& shown_folder) {
  return "gpu-profile-supervisor was killed while the job ran, so there is no summary here. To see what was "
         "recorded: gpu-profile report " +
         shown_folder;
}

std::optional<Session> start_script_supervisor(const Request& request, const Environment& environment) {
  SupervisorHandle supervisor(request, environment);
  std::optional<Session> session = supervisor.await_launch();
  // It has forked, and this reaps the half that is left, which ends at once.
  constexpr Time reap_timeout = 1s;
  supervisor.finish(reap_timeout);
  return session;
}

void tell_script_that_user_was_told() {
  const std::string token = environment_variable(script_variable).value_or("");
  if (is_token(token)) connect_to(token, Endpoint::steps, ::geteuid());
}

}  // namespace gpu_profile
