#include "core/launch/supervisor.hpp"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/analysis/wording.hpp"
#include "core/control/socket.hpp"
#include "core/os/self.hpp"
#include "core/profile/build.hpp"
#include "core/profile/node_journal.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {
namespace {

// The launch waits this long for the agents. Later ones still work, but measure the clocks on busy CPUs.
constexpr Time agent_start_patience = 5s;

std::string unprofiled_because(const std::string& cause) {
  return cause + "; the job runs unprofiled. Choose another folder with --gpu-profile-output.";
}

// So that the batch step does not go on to say that nothing was profiled.
void tell_script_that_user_was_told() {
  const std::string token = environment_variable(script_variable).value_or("");
  if (is_token(token)) connect_to(token, Door::steps, ::geteuid());
}

}  // namespace

void Supervisor::watch_step() {
  try {
    adopt_folder(recording::claim_folder(session().folder, session().token));
  } catch (const std::exception& error) {
    tell_user(unprofiled_because(error.what()));
    tell_script_that_user_was_told();
    return answer_plugin(false);
  }
  if (!session().inherited) announce();
  Agents& agents = agents_.emplace(request_);
  for (const Deadline deadline(agent_start_patience); agents.starting() && !deadline.passed();)
    agents.listen(deadline);
  session().launched_wall = wall_now();
  agents.set_launch(monotonic_now(), session().launched_wall);
  answer_plugin(true);

  while (!plugin_.ended()) {
    nap({STDIN_FILENO});
    plugin_.receive(Deadline(0s));
    if (!announced_ && recording::has_process_recording(session().folder)) announce();
  }
  if (conclude(session().finish_timeout)) tell_script_that_user_was_told();
}

void Supervisor::watch_script() {
  const Descriptor exit_door = listen_at(session().token, Door::script_exit);
  const Descriptor steps_door = listen_at(session().token, Door::steps);
  const Time launched = monotonic_now() - (wall_now() - session().launched_wall);
  const std::optional<std::string> unwritable = recording::why_unclaimable(session().folder);
  answer_plugin(!unwritable);

  const auto look_for_recordings = [&] {
    const auto folder =
        agents_ || unwritable ? std::nullopt : recording::find_folder(session().folder, session().token);
    if (!folder) return;
    adopt_folder(*folder);
    announce();
    agents_.emplace(request_).set_launch(launched, session().launched_wall);
  };
  // The plugin's hook holds the job for as long as this stays open.
  Descriptor hook;
  bool steps_reported = false;
  // The hook comes a moment after the script has gone, but not at all if slurmstepd died.
  for (int rounds_without_script = 0; !hook && rounds_without_script < 3;) {
    nap({exit_door.get(), steps_door.get()});
    hook = accept_trusted(exit_door);
    while (accept_trusted(steps_door)) steps_reported = true;
    look_for_recordings();
    if (::kill(request_.script_pid.value_or(0), 0) != 0) ++rounds_without_script;
  }

  if (agents_) {
    conclude(session().finish_timeout);
  } else if (!steps_reported) {
    tell_user(unwritable ? unprofiled_because(*unwritable)
                         : "No process of this job used a GPU, so there is no profile.");
  }
}

void Supervisor::adopt_folder(const std::string& folder) {
  session().shown_folder += folder.substr(session().folder.size());
  session().folder = folder;
}

void Supervisor::announce() {
  announced_ = true;
  tell_user("recording to " + session().shown_folder);
}

void Supervisor::answer_plugin(bool profiled) {
  Fields answer = profiled ? to_fields(session()) : Fields();
  answer["type"] = "launch";
  plugin_.send(answer);
}

void Supervisor::nap(std::initializer_list<int> descriptors) {
  std::vector<pollfd> watched{{agents_ ? agents_->descriptor() : -1, POLLIN, 0}};
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  ::poll(watched.data(), watched.size(), Deadline(folder_poll_period_).poll_timeout());
  // Ever more rarely, to spare a shared file system through a long job that uses no GPU.
  folder_poll_period_ = std::min<Time>(folder_poll_period_ * 21 / 20, 2s);
  if (agents_) agents_->listen(Deadline(0s));
}

bool Supervisor::conclude(Time patience) {
  if (!agents_) return false;
  const Deadline deadline = agents_->finish(patience);
  const std::string failure = agents_->failure();
  const Agents::Outcome outcome =
      agents_->outcome() ? *agents_->outcome() : build_reports_here(failure, deadline);
  const bool silent = session().inherited && !outcome.eventful;
  if (!silent) write_all(STDERR_FILENO, outcome.text);
  agents_->dismiss();
  if (silent) {
    ::unlink((session().folder + "/agents.log").c_str());
    recording::release_folder(session().folder, session().token);
    // An agent may have released it already, but for the log.
    ::rmdir(session().folder.c_str());
  }
  return !silent;
}

Agents::Outcome Supervisor::build_reports_here(const std::string& why, Deadline deadline) {
  std::packaged_task build([why, session = session()]() -> Agents::Outcome {
    NodeJournal(session, recording::fact::role_supervisor)
        .write_facts({{recording::fact::problem_prefix + std::string("agents-failed"), why}});
    Alone alone;
    const BuiltReports built =
        build_reports(session.folder, recording::list_recordings(session.folder), alone).value();
    return {closing_message(built, session.shown_folder), !built.summary.ranks.empty()};
  });
  std::future<Agents::Outcome> result = build.get_future();
  // On a thread that is left behind if it is too slow: the process ends without it.
  if (!deadline.passed()) std::thread(std::move(build)).detach();
  if (result.wait_for(deadline.left()) == std::future_status::ready) return result.get();
  return {
      printable("gpu-profile: the reports were not ready within " + format_time(session().finish_timeout) +
                ". The recordings are safe; build the reports with: gpu-profile report " +
                session().shown_folder) +
          "\n",
      true};
}

}  // namespace gpu_profile
