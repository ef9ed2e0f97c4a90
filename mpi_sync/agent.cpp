#include "mpi_sync/agent.hpp"

#include <sys/wait.h>

#include <bit>
#include <thread>

#include "core/base/disk_probe.hpp"
#include "core/base/self.hpp"
#include "core/model/wording.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "core/report/live_text.hpp"
#include "core/report/watch_json.hpp"
#include "core/session/socket.hpp"
#include "core/supervisor/agent_commands.hpp"
#include "core/supervisor/agent_network.hpp"
#include "core/supervisor/leavings.hpp"
#include "core/survey/publish.hpp"
#include "mpi_sync/heartbeat.hpp"
#include "mpi_sync/tree_exchange.hpp"
#include "mpi_sync/watchdog.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

// How often an idle agent looks for messages. It trades CPU time against the delay at each level of the tree.
constexpr Time message_poll_period = 20ms;
// While somebody waits for stacks it looks more often, since large messages move only then.
constexpr Time inquiry_poll_period = 5ms;
// At its end the job is held until the earlier windows' reports are done, so the agent checks on them often.
constexpr Time report_poll_period = 2ms;
// Clocks drift, so they are measured again and again. A shorter period would take more of the job's CPU time.
constexpr Time clock_period = 10s;
// An agent handles no control messages during a round, so a round whose peer does not answer is given up.
constexpr Time brief_clock_round_timeout = 2s;
// The levels of the tree measure their clocks one after another, so each level gets this much more time.
constexpr Time clock_time_per_level = 400ms;
// MPI's start waits for every node. The limit can be generous, because the job does not wait that long.
constexpr Time start_timeout = 120s;
// After SIGTERM the tasks get this long to end, so that the reports can include their last events.
constexpr Time termination_grace = 2s;
// From the end of the first agent's input to the SIGTERM of an mpirun that gives up.
constexpr Time launcher_abort_time = 100ms;
// The job's state only improves an explanation, so a slow Slurm controller must not delay the reports.
constexpr Time squeue_timeout = 1s;
// A collector that is stopped or stuck must not use up the time that there is for the reports.
constexpr Time collector_finish_timeout = 2s;
// The summary only has to pass through srun, so a supervisor that is slower to confirm it counts as gone.
constexpr Time summary_receipt_timeout = 2s;
// MPI_Finalize never returns if another agent has died, and by then all the work is done.
constexpr Time finalize_timeout = 1s;

// The values of the field "type" in messages with Tag::control. Such messages also carry WindowCoordinator's
// requests up the tree, and its updates down.
namespace control_type {
constexpr const char* origin = "origin";          // down: when the job was launched
constexpr const char* report = "report";          // down: build the reports of the windows up to this one
constexpr const char* ended = "ended";            // up: every task in the sender's subtree has ended
constexpr const char* release = "release";        // down: others still run, so let that last task go
constexpr const char* terminated = "terminated";  // up: an agent got SIGTERM
constexpr const char* finish = "finish";          // down: build the reports
}  // namespace control_type

// The job's state and the reason for it, such as "COMPLETING TimeLimit". Empty if Slurm does not say.
std::string state_of_job(const std::string& job) {
  const Command ask{
      {slurm_program("squeue"), "--noheader", "--states=all", "--jobs=" + job, "--format=%T %r"},
      plain_slurm_environment()};
  try {
    // Slurm signals the agents' step more than once, which may kill squeue too. It is then run again.
    for (const Deadline deadline(squeue_timeout); !job.empty() && !deadline.passed();) {
      const auto [status, text] = run_and_capture(ask, deadline);
      if (!WIFSIGNALED(status)) return status == 0 ? text : "";
    }
  } catch (const std::system_error&) {
    // This node has no squeue.
  }
  return "";
}

// An Open MPI that cannot talk to Slurm's PMIx starts all the same, with each agent in a world of its own.
void check_world(int size) {
  const std::string expected = environment_variable(agent_count_variable).value_or("");
  if (std::to_string(size) == expected) return;
  throw std::runtime_error(
      "its MPI world has " + std::to_string(size) + " of the " + expected +
      " agents; Open MPI may have been built without PMIx, or with one that Slurm's does "
      "not accept");
}

}  // namespace

Agent::Agent(Session session, std::optional<int> tasks, const std::atomic<bool>& terminated)
    : session_(std::move(session)),
      terminated_(terminated),
      journal_(session_, fact::role_agent),
      node_(session_, journal_, tasks),
      tree_((end_process_after(start_timeout, "while starting MPI", &terminated), choose_network_of_agent(),
             [this](Time pause) { serve_while_waiting(pause); })),
      supervisor_(STDIN_FILENO, STDOUT_FILENO) {
  check_world(tree_.size());
  journal_.write_facts(
      {{fact::node_index, std::to_string(tree_.index())}, {fact::node_count, std::to_string(tree_.size())}});
}

void Agent::run() {
  const Deadline started_by(start_timeout);
  measure_clocks_together(started_by);
  std::vector<std::string> hosts = TreeExchange(tree_, started_by).gather(host_name());
  if (tree_.is_root()) {
    stacks_.set_hosts(hosts);
    watch_.set_hosts(std::move(hosts));
    node_.take_commands([this](const std::string& words) { return answer_command(words); });
    supervisor_.send({{"type", agent_message::ready}});
  }
  end_process_after(never, nullptr);
  started_ = true;
  release_by_.reset();
  while (!finish_by_) poll_job();
  stacks_.end();
  finish();
}

// The agents' start may never complete, for example if a firewall separates them. A job whose tasks have
// ended is therefore released after a short wait.
void Agent::serve_while_waiting(Time pause) {
  node_.serve(pause);
  // A round of the clocks waits long for a dead node, and that is just when stacks are asked for.
  if (started_) finish_by_ ? stacks_.end() : stacks_.progress();
  if (started_ || !node_.tasks_ended()) return;
  if (!release_by_) release_by_.emplace(sign_of_life_timeout);
  if (release_by_->passed()) node_.release_last_task();
}

void Agent::measure_clocks_together(Deadline deadline) {
  next_clock_round_ = Deadline(clock_period);
  if (tree_.is_root()) return record_clock(clocks_.begin_round(ClockSync::Effort::thorough, deadline));
  while (const auto offer = tree_.wait_for(Tag::clock_offer, tree_.parent(), deadline)) {
    if (ClockSync::is_thorough(*offer)) return record_clock(clocks_.join_round(*offer, deadline));
  }
}

void Agent::record_clock(const std::optional<ClockOffset>& measured) {
  if (!measured) return;
  journal_.write(
      recording::ClockSample{measured->at.count(), measured->offset.count(), measured->error.count()});
  if (windows_.is_open()) journal_.turn_over();
  publish_clock();
}

ControlAnswer Agent::answer_command(const std::string& words) {
  const size_t blank = std::min(words.find(' '), words.size());
  const std::string verb = words.substr(0, blank);
  const auto [done, text] = windows_.command(verb, std::string(trim(words.substr(blank))));
  if (verb != "status") return {"", done, text};
  const RunWatch watch = watch_.describe();
  return {"", done, text,
          words == json_status_verb ? json_text(watch_state_json(watch)) : run_status_text(watch)};
}

void Agent::poll_job() {
  node_.serve(stacks_.is_busy() ? inquiry_poll_period : message_poll_period,
              tree_.is_root() ? STDIN_FILENO : -1);
  if (tree_.is_root()) handle_supervisor_messages();
  poll_node();
  tree_.progress();
  while (const auto received = tree_.take(Tag::control))
    handle_message(received->from, decode_fields(received->bytes));
  if (finish_by_) return;
  stacks_.progress();
  watch_.progress();
  if (tree_.is_root()) send_window_updates();
  if (const auto text = reports_.progress(false))
    supervisor_.send({{"type", agent_message::window}, {"text", *text}});

  if (tree_.is_root() && next_clock_round_.passed()) {
    next_clock_round_ = Deadline(clock_period);
    record_clock(clocks_.begin_round(ClockSync::Effort::brief, Deadline(brief_clock_round_timeout)));
  } else if (const auto offer = tree_.take(Tag::clock_offer)) {
    record_clock(clocks_.join_round(*offer, Deadline(brief_clock_round_timeout)));
  }
}

void Agent::poll_node() {
  node_.poll_processes();
  if (terminated_ && !terminated_at_) terminated_at_ = monotonic_now();
  if (terminated_ && !grace_ends_) {
    grace_ends_.emplace(termination_grace);
    end_process_after(termination_grace + hurried_finish_timeout, "after SIGTERM");
    send_to_root({{"type", control_type::terminated}});
  }
  if (tree_.is_root() && grace_ends_ && grace_ends_->passed() && !finish_by_) {
    interim_ = true;
    begin_finishing(hurried_finish_timeout);
  }
  if (node_.tasks_ended() && !std::exchange(own_end_reported_, true)) subtree_member_ended(tree_.index());
  // No answer has come, so the agents higher in the tree are cut off or stuck.
  if (release_by_ && release_by_->passed()) release(held_member_);

  for (const Fields& request : windows_.take_requests(tree_.size())) send_to_root(request);
}

void Agent::handle_supervisor_messages() {
  while (const auto message = supervisor_.receive(Deadline(0s))) {
    const std::string type = field(*message, "type");
    if (type == agent_message::launched) {
      set_origin(time_field(*message, "age").value_or(0s), time_field(*message, "wall").value_or(0s));
    }
    if (type == agent_message::finish)
      begin_finishing(time_field(*message, "timeout").value_or(session_.finish_timeout));
  }
  if (!supervisor_.ended() || finish_by_) return;
  // An mpirun that has lost an agent closes our input just before it kills us. The window is then to stay
  // open.
  std::this_thread::sleep_for(launcher_abort_time);
  if (terminated_) return;
  supervisor_lost_at_ = windows_.now().value_or(Time(0));
  begin_finishing(hurried_finish_timeout);
}

void Agent::handle_message(int from, const Fields& message) {
  const std::string type = field(message, "type");
  if (type == control_type::origin) {
    adopt_origin(message);
  } else if (type == control_type::report) {
    send_to_children(message);
    watch_.publish_soon();
    reports_.add(window_in(message));
  } else if (type == control_type::finish) {
    interim_ = message.contains("interim");
    begin_finishing(time_field(message, "timeout").value_or(0s));
  } else if (type == control_type::ended) {
    subtree_member_ended(from);
  } else if (type == control_type::release) {
    release(held_member_);
  } else if (from == tree_.parent() && !tree_.is_root()) {
    send_to_children(message);
    windows_.adopt(message);
  } else {
    send_to_root(message);
  }
}

void Agent::send_to_root(const Fields& message) {
  if (!tree_.is_root()) return tree_.send(tree_.parent(), Tag::control, encode_fields(message));
  windows_.decide(message);
  if (field(message, "type") == control_type::terminated && !grace_ends_)
    grace_ends_.emplace(termination_grace);
}

void Agent::send_to_children(const Fields& message) {
  tree_.send_to_children(Tag::control, encode_fields(message));
}

void Agent::set_origin(Time age, Time wall) {
  if (origin_) return;
  adopt_origin({{"type", control_type::origin},
                {"origin", to_field(monotonic_now() - age)},
                {"wall", to_field(wall)}});
  send_window_updates();
}

void Agent::adopt_origin(const Fields& message) {
  send_to_children(message);
  origin_ = time_field(message, "origin");
  session_.launched_wall = time_field(message, "wall").value_or(session_.launched_wall);
  journal_.write_facts({{fact::origin, field(message, "origin")},
                        {fact::session_prefix + std::string("launched"), field(message, "wall")}});
  publish_clock();
}

void Agent::publish_clock() {
  if (origin_ && clocks_.offset()) windows_.set_ahead(clocks_.offset()->offset + *origin_);
}

void Agent::send_window_updates() {
  for (const Fields& update : windows_.take_updates()) send_to_children(update);
  if (const auto closed = finish_by_ ? std::nullopt : windows_.take_closed())
    handle_message(tree_.index(), window_message(control_type::report, *closed));
}

// srun may give up its allocation, and the agents' step with it, as soon as the last task has ended.
// So that task is held until the reports are done; holding any other would delay srun -K.
void Agent::subtree_member_ended(int member) {
  if (++members_ended_ <= tree_.children().size()) return release(member);
  held_member_ = member;
  if (tree_.is_root()) return begin_finishing(grace_ends_ ? hurried_finish_timeout : session_.finish_timeout);
  release_by_.emplace(sign_of_life_timeout);
  tree_.send(tree_.parent(), Tag::control, encode_fields({{"type", control_type::ended}}));
}

void Agent::release(int member) {
  if (member == held_member_) release_by_.reset();
  if (member == tree_.index()) return node_.release_last_task();
  tree_.send(member, Tag::control, encode_fields({{"type", control_type::release}}));
}

void Agent::begin_finishing(Time timeout) {
  if (finish_by_) return;
  timeout = std::min(timeout, session_.finish_timeout);
  finish_by_.emplace(timeout);
  end_process_after(timeout, "while building the reports");
  if (tree_.is_root()) {
    set_origin(wall_now() - session_.launched_wall, session_.launched_wall);
    if (!interim_) windows_.end_with_job();
    send_window_updates();
    if (!interim_) supervisor_.send({{"type", agent_message::finishing}, {"timeout", to_field(timeout)}});
  }
  Fields message{{"type", control_type::finish}, {"timeout", to_field(timeout)}};
  if (interim_) message["interim"] = "1";
  send_to_children(message);
}

// The reports may take long, but the job is not held that long for a node or a disk that is gone.
void Agent::check_disk_and_peers(Deadline deadline) {
  if (!DiskProbe(journal_.folder(), sign_of_life_timeout).is_answered())
    give_up("found the disk stalled", true);
  const auto levels = static_cast<int>(std::bit_width(static_cast<unsigned>(tree_.size())));
  const Deadline answered_by =
      std::min(deadline, Deadline(sign_of_life_timeout + levels * clock_time_per_level));
  measure_clocks_together(answered_by);
  TreeExchange liveness_check(tree_, answered_by);
  liveness_check.gather({});
  liveness_check.broadcast({});
}

void Agent::note_why_it_ends() {
  if (journal_.was_removed()) {
    node_.add_problem("recording-removed",
                      "The agent's recording, with this node's clock, has been removed from the folder "
                      "'recordings'. Leave that folder alone while the job runs.");
  }
  // Slurm signals one step after another, so the tasks may have ended before an agent gets its SIGTERM.
  const bool task_failed = !fields_under(node_.notes().facts, fact::task_end_prefix).empty();
  const std::string state = tree_.is_root() && (terminated_ || task_failed) ? state_of_job(session_.job) : "";
  const bool by_time_limit = has_any(state, {"TIMEOUT", " TimeLimit"});
  if (terminated_ || by_time_limit || state.starts_with("COMPLETING") || state.starts_with("CANCELLED")) {
    const JobEnd end{terminated_at_.value_or(monotonic_now()), by_time_limit};
    node_.add_facts({{fact::job_end, encode_fields(to_fields(end))}});
  } else if (supervisor_lost_at_) {
    node_.add_problem(
        "supervisor-killed",
        "Recording stopped at " + format_time(*supervisor_lost_at_) +
            ", before the job did, because gpu-profile-supervisor, or the srun that it had started "
            "the agents with, was killed. A login node that limits long-running processes may do "
            "that; then use sbatch.");
  }
}

void Agent::finish() {
  const Deadline deadline = finish_by_.value_or(Deadline(0s));
  const auto tell_supervisor = [&] {
    if (tree_.is_root() && !interim_)
      supervisor_.send({{"type", agent_message::finishing}, {"timeout", to_field(deadline.left())}});
  };
  std::optional<Heartbeat> heartbeat(std::in_place, tree_, tell_supervisor);
  node_.expect_long_work();
  check_disk_and_peers(deadline);
  if (!interim_) node_.finish_collectors(std::min(deadline, Deadline(collector_finish_timeout)));
  node_.conclude_processes();
  note_why_it_ends();
  journal_.write_facts({{fact::ended, ""}});

  for (; reports_.is_busy(); serve_while_waiting(report_poll_period)) reports_.progress(true);
  watch_.finish(interim_, deadline);
  const auto built = reports_.build_last(deadline);
  bool eventful = false;
  if (built) {
    publish_report(session_, built->summary);
    eventful = is_eventful(session_, built->summary) || interim_;
    Fields message{{"type", agent_message::summary},
                   {"text", closing_message(*built, session_.shown_folder)}};
    if (eventful) message["eventful"] = "1";
    if (interim_) message["interim"] = "1";
    // A beat must not break into the summary's line.
    heartbeat.reset();
    supervisor_.send(message);
    // This step must not end until the summary has passed through srun.
    const Deadline received_by = std::min(deadline, Deadline(summary_receipt_timeout));
    for (auto answer = supervisor_.receive(received_by);
         answer && field(*answer, "type") != agent_message::received;) {
      answer = supervisor_.receive(received_by);
    }
  }
  eventful = !TreeExchange(tree_, deadline).broadcast(eventful ? "1" : "").empty();
  heartbeat.reset();
  if (!eventful && session_.inherited) leave_nothing(session_, journal_.folder());
  end_process_after(finalize_timeout, nullptr);
  tree_.finalize();
}

}  // namespace gpu_profile
