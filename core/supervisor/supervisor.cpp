#include "core/supervisor/supervisor.hpp"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/base/disk_probe.hpp"
#include "core/base/quiet.hpp"
#include "core/base/self.hpp"
#include "core/model/wording.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/report/text_grid.hpp"
#include "core/session/endings.hpp"
#include "core/session/listener.hpp"
#include "core/session/node_journal.hpp"
#include "core/session/recording_service.hpp"
#include "core/session/socket.hpp"
#include "core/session/stray_watch.hpp"
#include "core/supervisor/leavings.hpp"
#include "core/survey/publish.hpp"

namespace gpu_profile {
namespace {

// The launch waits this long for the agents. Later ones still work, but measure the clocks on busy CPUs.
constexpr Time agent_start_timeout = 5s;
// The plugin's hook connects a moment after the script has gone, but never if slurmstepd has died. So the
// supervisor stops waiting for it after this many polls.
constexpr int most_polls_without_script = 3;

}  // namespace

void Supervisor::watch_step() {
  move_home_if_unclaimable();
  if (!claim_folder_or_refuse()) return;
  Agents& agents = start_agents();
  for (const Deadline deadline(agent_start_timeout); agents.starting() && !deadline.passed();)
    agents.listen(deadline);
  session().launched_wall = wall_now();
  agents.set_launch(monotonic_now(), session().launched_wall);
  answer_plugin(true);

  bool job_has_ended = false;
  while (!job_has_ended && !plugin_.ended()) {
    wait_for_activity({STDIN_FILENO});
    job_has_ended = plugin_.receive(Deadline(0s)).has_value();
    if (!announced_ && recording::has_process_recording(session().folder)) announce();
  }
  if (!job_has_ended) problems_["srun-killed"] = stopped_by_death_of("srun");
  finish_profile();
}

void Supervisor::watch_script() {
  const Descriptor exit_listener = listen_at(session().token, Endpoint::script_exit);
  const Descriptor steps_listener = listen_at(session().token, Endpoint::steps);
  const Listener recordings_listener(session(), Endpoint::recordings);
  const Listener problems_listener(session(), Endpoint::problems);
  move_home_if_unclaimable();
  if (!session().inherited && !claim_folder_or_refuse()) return;
  if (const auto cause = announced_ ? std::nullopt : recording::why_unclaimable(session().folder))
    return refuse(*cause);
  answer_plugin(true);

  // The job is held for as long as this stays open.
  Descriptor hook;
  bool steps_reported = false;
  StrayWatch strays(session());
  for (int polls_without_script = 0; !hook && polls_without_script < most_polls_without_script;) {
    wait_for_activity(
        {exit_listener.get(), steps_listener.get(), recordings_listener.get(), problems_listener.get()});
    hook = hold(accept_trusted(exit_listener));
    if (hook) script_end_ = task_end_facts(to_task_end(first_message(hook)));
    while (const Descriptor collector = accept_trusted(problems_listener)) {
      const Fields problem = first_message(collector);
      if (!problem.empty()) problems_[field(problem, "kind")] = field(problem, "text");
    }
    while (accept_trusted(steps_listener)) steps_reported = true;
    while (const Descriptor collector = accept_trusted(recordings_listener))
      give_recording(collector, session().folder, session().token);
    if (const auto cause = agents_ ? std::nullopt : strays.look()) problems_[cause->kind] = cause->text;
    if (!agents_) start_agents_if_recording();
    if (::kill(request_.script_pid.value_or(0), 0) != 0) ++polls_without_script;
  }

  // 'gpu-profile run' connects before it ends, so if it did not, it was killed. Its command may run on.
  if (!hook && !session().inherited)
    problems_["supervisor-killed"] = stopped_by_death_of("'gpu-profile run'");
  if (announced_) return finish_profile();
  for (const auto& [kind, text] : problems_) write_to_log(paragraph("gpu-profile: ", text));
  if (steps_reported || !problems_.empty()) return;
  tell_user("No process of this job used a GPU, so there is no profile.");
}

Agents& Supervisor::start_agents() {
  return agents_.emplace(request_, [this](const Fields& message) { tell_news(message); });
}

void Supervisor::tell_news(const Fields& message) {
  keeps_quiet = false;
  write_to_log(field(message, "text"));
  if (!std::exchange(has_told_news_, true) && session().unasked) {
    tell_user(
        "this site watches every job that has GPUs, unless it has --gpu-profile=none; the profile is in " +
        session().shown_folder);
  }
  if (field(message, "type") == agent_message::alert) alert_commands_.start(message);
}

// A job that runs in a folder that it cannot write is watched all the same.
void Supervisor::move_home_if_unclaimable() {
  const std::string home = environment_variable("HOME").value_or("");
  if (session().unasked && home.starts_with('/') && ::access(home.c_str(), W_OK) == 0 &&
      recording::why_unclaimable(session().folder))
    session().shown_folder = session().folder = home + "/" + request_.default_name;
}

void Supervisor::start_agents_if_recording() {
  const auto folder = recording::find_folder(session().folder, session().token);
  if (!folder || !recording::has_process_recording(*folder)) return;
  saw_recording_ = true;
  adopt_folder(*folder);
  announce();
  // With no job there can be an agent on this host alone, which is of no use to the others.
  if (request_.nodes.empty() && recording::list_recordings(*folder, host_name()).empty()) return;
  start_agents().set_launch(monotonic_now() - (wall_now() - session().launched_wall),
                            session().launched_wall);
}

bool Supervisor::claim_folder_or_refuse() {
  try {
    adopt_folder(recording::claim_folder(session().folder, session().token));
  } catch (const std::exception& error) {
    refuse(error.what());
    return false;
  }
  if (!session().inherited) announce();
  return true;
}

void Supervisor::refuse(const std::string& cause) {
  if (!session().inherited || !environment_variable(refused_variable)) {
    tell_user(cause + "; the job runs unprofiled. Choose another folder with --gpu-profile-output.");
  }
  tell_script_that_user_was_told();
  answer_plugin(false);
}

void Supervisor::adopt_folder(const std::string& folder) {
  session().shown_folder += folder.substr(session().folder.size());
  session().folder = folder;
  hide_from_git(session());
}

void Supervisor::announce() {
  if (std::exchange(announced_, true)) return;
  tell_user("recording to " + session().shown_folder);
  tell_script_that_user_was_told();
}

void Supervisor::answer_plugin(bool profiled) {
  Fields answer = profiled ? to_fields(session()) : Fields();
  answer["type"] = "launch";
  plugin_.send(answer);
}

void Supervisor::wait_for_activity(std::initializer_list<int> descriptors) {
  std::vector<pollfd> watched{{agents_ ? agents_->descriptor() : -1, POLLIN, 0}};
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  ::poll(watched.data(), watched.size(), Deadline(folder_poll_period_).poll_timeout());
  folder_poll_period_ = std::min<Time>(folder_poll_period_ * 21 / 20, longest_folder_poll_period);
  if (agents_) agents_->listen(Deadline(0s));
  alert_commands_.reap();
}

void Supervisor::finish_profile() {
  report_or_leave();
  alert_commands_.finish();
}

void Supervisor::report_or_leave() {
  const DiskProbe disk(session().folder, sign_of_life_timeout);
  // The supervisor's own facts have to be written before the agents read the folder.
  if (!own_facts().empty() && disk.is_answered() &&
      recording::find_folder(session().folder, session().token)) {
    journal_ = std::make_shared<NodeJournal>(session(), recording::fact::role_supervisor);
    journal_->write_facts(own_facts());
  }
  const Deadline deadline =
      agents_ ? agents_->finish(session().finish_timeout) : Deadline(session().finish_timeout);
  std::optional<Agents::Outcome> outcome = agents_ ? agents_->outcome() : std::nullopt;
  if (!outcome && ((agents_ && agents_->disk_has_stalled()) || !disk.is_answered()))
    return tell_user(reports_postponed("the output folder's disk does not answer"));
  if (!outcome && agents_) problems_["agents-failed"] = agents_->failure();
  const bool is_removed = saw_recording_ ? !recording::has_process_recording(session().folder)
                                         : ::access(session().folder.c_str(), F_OK) != 0 && errno == ENOENT;
  if (announced_ && is_removed && !(outcome && outcome->eventful)) {
    outcome = {printable("gpu-profile: what was recorded in " + session().shown_folder +
                         " has been removed, so there is no report") +
                   "\n",
               !session().unasked};
  }
  if (!outcome || outcome->interim) outcome = build_reports_here(deadline);

  const bool silent = session().inherited && !outcome->eventful && !has_told_news_;
  keeps_quiet = silent;
  write_to_log(outcome->text);
  if (agents_) agents_->shut_down();
  if (silent) {
    ::unlink((session().folder + "/agents.log").c_str());
    journal_.reset();
    leave_nothing(session(), session().folder);
    // An agent may have released the folder already, and have left it only because it held the log.
    ::rmdir(session().folder.c_str());
  } else {
    recording::mark_ended(session().folder);
    tell_script_that_user_was_told();
  }
}

std::string Supervisor::stopped_by_death_of(const std::string& program) {
  return program + " was killed at " + format_time(wall_now() - session().launched_wall) +
         ", and recording stopped there.";
}

Fields Supervisor::own_facts() const {
  Fields facts = script_end_;
  add_fields_under(facts, recording::fact::problem_prefix, problems_);
  return facts;
}

Agents::Outcome Supervisor::build_reports_here(Deadline deadline) {
  std::packaged_task build(
      [facts = own_facts(), session = session(), journal = journal_]() mutable -> Agents::Outcome {
        if (!journal) journal = std::make_shared<NodeJournal>(session, recording::fact::role_supervisor);
        facts[recording::fact::ended] = "";
        journal->write_facts(facts);
        LocalExchange local;
        JobAnalyser analyser(recording::list_recordings(session.folder), local);
        const BuiltReports built = build_reports(session.folder, analyser, local).value();
        publish_end_of_watch(session);
        publish_report(session, built.summary);
        return {closing_message(built, session.shown_folder), is_eventful(session, built.summary)};
      });
  std::future<Agents::Outcome> result = build.get_future();
  // The build runs on a detached thread, so that the process can end without it if it is too slow.
  if (!deadline.passed()) std::thread(std::move(build)).detach();
  if (result.wait_for(deadline.left()) == std::future_status::ready) return result.get();
  const std::string cause = "the reports were not ready within " + format_time(session().finish_timeout);
  return {"gpu-profile: " + printable(reports_postponed(cause)) + "\n", !session().unasked};
}

std::string Supervisor::reports_postponed(const std::string& cause) {
  return cause + ". What was recorded is safe; build the reports with: gpu-profile report " +
         session().shown_folder;
}

}  // namespace gpu_profile
