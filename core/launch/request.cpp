#include "core/launch/request.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "core/control/socket.hpp"
#include "core/os/self.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

// The supervisor answers well before this unless the output folder's disk has stalled.
constexpr Time launch_patience = 9s;

std::string normal_path(const std::filesystem::path& path) {
  std::string text = path.lexically_normal().string();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

}  // namespace

Fields to_fields(const Request& request) {
  Fields fields{{"type", "request"},
                {"nodes", request.nodes.names},
                {"node-count", std::to_string(request.nodes.count)}};
  add_fields_under(fields, "session.", to_fields(request.session));
  add_fields_under(fields, "tasks.", request.tasks);
  add_fields_under(fields, "agent-env.", request.agent_environment);
  if (request.script_pid) fields["script-pid"] = std::to_string(*request.script_pid);
  return fields;
}

std::optional<Request> to_request(const Fields& fields) {
  const auto session = to_session(fields_under(fields, "session."));
  if (!session) return std::nullopt;
  return Request{*session,
                 {field(fields, "nodes"), parse_number<int>(field(fields, "node-count")).value_or(0)},
                 fields_under(fields, "tasks."),
                 fields_under(fields, "agent-env."),
                 parse_number<int>(field(fields, "script-pid"))};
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
  session.max_job_size = site.max_job_size;
  session.finish_timeout = site.finish_timeout;
  const std::string pattern =
      parse_settings(session.options).output.value_or(std::string(default_output_pattern));
  session.shown_folder = normal_path(expand_output_pattern(pattern, names).value_or(pattern));
  session.folder = normal_path(std::filesystem::path(working_folder) / session.shown_folder);
  // "." and ".." are taken, and the next free name is beside them.
  if (session.shown_folder.ends_with('.')) session.shown_folder = session.folder;
  return request;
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
  const auto answer = channel_.receive(Deadline(launch_patience));
  if (answer) return to_session(*answer);
  tell_user(channel_.ended() ? "the supervisor failed; the job runs unprofiled"
                             : "the output folder's disk does not answer; the job runs unprofiled");
  process_.end_by(Deadline(0s));
  return std::nullopt;
}

void SupervisorHandle::finish(Time patience) {
  ::shutdown(socket_.get(), SHUT_WR);
  process_.end_by(Deadline(patience));
}

}  // namespace gpu_profile
