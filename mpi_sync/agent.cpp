#include "mpi_sync/agent.hpp"

#include <sys/wait.h>

#include <bit>

#include "core/base/disk_probe.hpp"
#include "core/model/wording.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/session/socket.hpp"
#include "core/supervisor/agent_commands.hpp"
#include "mpi_sync/tree_exchange.hpp"
#include "mpi_sync/watchdog.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

constexpr Time tick = 20ms;
constexpr Time clock_period = 10s;
constexpr Time start_patience = 120s;
// After SIGTERM, for the tasks to end first.
constexpr Time termination_grace = 2s;

// The values of the field "type" in letters with Tag::control, beside WindowKeeper's requests, which go
// up, and its news, which comes down.
namespace news_type {
constexpr const char* origin = "origin";          // down: when the job was launched
constexpr const char* report = "report";          // down: build the reports of the windows up to this one
constexpr const char* ended = "ended";            // up: every task in the sender's subtree has ended
constexpr const char* release = "release";        // down: others still run, so let that last task go
constexpr const char* terminated = "terminated";  // up: an agent got SIGTERM
constexpr const char* finish = "finish";          // down: build the reports
}  // namespace news_type

// Its state and the reason for that, such as "COMPLETING TimeLimit"; empty if Slurm does not say.
std::string state_of_job(const std::string& job) {
  const Command ask{
      {slurm_program("squeue"), "--noheader", "--states=all", "--jobs=" + job, "--format=%T %r"},
      plain_slurm_environment()};
  try {
    // Slurm signals the step more than once, and squeue is in the step.
    for (const Deadline deadline(1s); !job.empty() && !deadline.passed();) {
      const auto [status, text] = run_and_capture(ask, deadline);
      if (!WIFSIGNALED(status)) return status == 0 ? text : "";
    }
  } catch (const std::system_error&) {
    // This node has no squeue.
  }
  return "";
}

}  // namespace

Agent::Agent(Session session, std::optional<int> tasks, const std::atomic<bool>& terminated)
    : session_(std::move(session)),
      terminated_(terminated),
      journal_(session_, fact::role_agent),
      node_(session_, journal_, tasks),
      mesh_((end_process_after(start_patience, "while starting MPI", &terminated),
             [this](Time nap) { serve_while_waiting(nap); })),
      supervisor_(STDIN_FILENO, STDOUT_FILENO) {
  journal_.write_facts(
      {{fact::node_index, std::to_string(mesh_.index())}, {fact::node_count, std::to_string(mesh_.size())}});
}

void Agent::run() {
  const Deadline started_by(start_patience);
  measure_clocks_together(started_by);
  TreeExchange(mesh_, started_by).gather({});
  if (mesh_.is_root()) {
    node_.take_commands([this](const std::string& verb) { return windows_.command(verb); });
    supervisor_.send({{"type", agent_message::ready}});
  }
  end_process_after(never, nullptr);
  started_ = true;
  answer_by_.reset();
  while (!finish_by_) watch_job();
  finish();
}

// The start may never end, as when a firewall parts the agents, so a job that is over does not wait for it.
void Agent::serve_while_waiting(Time nap) {
  node_.serve(nap);
  if (started_ || !node_.tasks_ended()) return;
  if (!answer_by_) answer_by_.emplace(life_patience);
  if (answer_by_->passed()) node_.release_last_task();
}

void Agent::measure_clocks_together(Deadline deadline) {
  next_clock_round_ = Deadline(clock_period);
  if (mesh_.is_root()) return record_clock(clocks_.begin_round(ClockSync::Effort::thorough, deadline));
  while (const auto offer = mesh_.wait_for(Tag::clock_offer, mesh_.parent(), deadline)) {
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

void Agent::watch_job() {
  node_.serve(tick, mesh_.is_root() ? STDIN_FILENO : -1);
  if (mesh_.is_root()) hear_supervisor();
  watch_node();
  mesh_.progress();
  while (const auto letter = mesh_.take(Tag::control)) hear(letter->from, decode_fields(letter->bytes));
  if (finish_by_) return;
  if (mesh_.is_root()) tell_of_windows();
  if (const auto text = reports_.progress(false))
    supervisor_.send({{"type", agent_message::window}, {"text", *text}});

  if (mesh_.is_root() && next_clock_round_.passed()) {
    next_clock_round_ = Deadline(clock_period);
    record_clock(clocks_.begin_round(ClockSync::Effort::brief, Deadline(2s)));
  } else if (const auto offer = mesh_.take(Tag::clock_offer)) {
    record_clock(clocks_.join_round(*offer, Deadline(2s)));
  }
}

void Agent::watch_node() {
  node_.look_at_processes();
  if (terminated_ && !terminated_at_) terminated_at_ = monotonic_now();
  if (terminated_ && !termination_) {
    termination_.emplace(termination_grace);
    end_process_after(termination_grace + hurried_finish_timeout, "after SIGTERM");
    tell_root({{"type", news_type::terminated}});
  }
  if (mesh_.is_root() && termination_ && termination_->passed() && !finish_by_) {
    interim_ = true;
    begin_finishing(hurried_finish_timeout);
  }
  if (node_.tasks_ended() && !std::exchange(own_end_reported_, true)) subtree_member_ended(mesh_.index());
  // The agents above are cut off or stuck.
  if (answer_by_ && answer_by_->passed()) release(held_member_);

  for (const Fields& request : windows_.take_requests(mesh_.size())) tell_root(request);
}

void Agent::hear_supervisor() {
  while (const auto message = supervisor_.receive(Deadline(0s))) {
    const std::string type = field(*message, "type");
    if (type == agent_message::launched) {
      set_origin(time_field(*message, "age").value_or(0s), time_field(*message, "wall").value_or(0s));
    }
    if (type == agent_message::finish)
      begin_finishing(time_field(*message, "patience").value_or(session_.finish_timeout));
  }
  if (!supervisor_.ended() || finish_by_) return;
  orphaned_at_ = windows_.now().value_or(Time(0));
  begin_finishing(hurried_finish_timeout);
}

void Agent::hear(int from, const Fields& news) {
  const std::string type = field(news, "type");
  if (type == news_type::origin) {
    adopt_origin(news);
  } else if (type == news_type::report) {
    tell_all(news);
    reports_.add(window_in(news));
  } else if (type == news_type::finish) {
    interim_ = news.contains("interim");
    begin_finishing(time_field(news, "patience").value_or(0s));
  } else if (type == news_type::ended) {
    subtree_member_ended(from);
  } else if (type == news_type::release) {
    release(held_member_);
  } else if (from == mesh_.parent() && !mesh_.is_root()) {
    tell_all(news);
    windows_.adopt(news);
  } else {
    tell_root(news);
  }
}

void Agent::tell_root(const Fields& news) {
  if (!mesh_.is_root()) return mesh_.post(mesh_.parent(), Tag::control, encode_fields(news));
  windows_.decide(news);
  if (field(news, "type") == news_type::terminated && !termination_) termination_.emplace(termination_grace);
}

void Agent::tell_all(const Fields& news) {
  mesh_.post_to_children(Tag::control, encode_fields(news));
}

void Agent::set_origin(Time age, Time wall) {
  if (origin_) return;
  adopt_origin(
      {{"type", news_type::origin}, {"origin", to_field(monotonic_now() - age)}, {"wall", to_field(wall)}});
  tell_of_windows();
}

void Agent::adopt_origin(const Fields& news) {
  tell_all(news);
  origin_ = time_field(news, "origin");
  session_.launched_wall = time_field(news, "wall").value_or(session_.launched_wall);
  journal_.write_facts({{fact::origin, field(news, "origin")},
                        {fact::session_prefix + std::string("launched"), field(news, "wall")}});
  publish_clock();
}

void Agent::publish_clock() {
  if (origin_ && clocks_.offset()) windows_.set_ahead(clocks_.offset()->offset + *origin_);
}

void Agent::tell_of_windows() {
  for (const Fields& news : windows_.take_news()) tell_all(news);
  if (const auto closed = finish_by_ ? std::nullopt : windows_.take_closed())
    hear(mesh_.index(), window_message(news_type::report, *closed));
}

// srun may give up its allocation, and the agents' step with it, as soon as the last task has ended.
// So that task is held until the reports are done; holding any other would delay srun -K.
void Agent::subtree_member_ended(int member) {
  if (++members_ended_ <= mesh_.children().size()) return release(member);
  held_member_ = member;
  if (mesh_.is_root())
    return begin_finishing(termination_ ? hurried_finish_timeout : session_.finish_timeout);
  answer_by_.emplace(life_patience);
  mesh_.post(mesh_.parent(), Tag::control, encode_fields({{"type", news_type::ended}}));
}

void Agent::release(int member) {
  if (member == held_member_) answer_by_.reset();
  if (member == mesh_.index()) return node_.release_last_task();
  mesh_.post(member, Tag::control, encode_fields({{"type", news_type::release}}));
}

void Agent::begin_finishing(Time patience) {
  if (finish_by_) return;
  patience = std::min(patience, session_.finish_timeout);
  finish_by_.emplace(patience);
  end_process_after(patience, "while building the reports");
  if (mesh_.is_root()) {
    set_origin(wall_now() - session_.launched_wall, session_.launched_wall);
    if (!interim_) windows_.end_with_job();
    tell_of_windows();
    if (!interim_) supervisor_.send({{"type", agent_message::finishing}, {"patience", to_field(patience)}});
  }
  Fields news{{"type", news_type::finish}, {"patience", to_field(patience)}};
  if (interim_) news["interim"] = "1";
  tell_all(news);
}

// The reports may take long, but the job is not held that long for a node or a disk that is gone.
void Agent::check_disk_and_peers(Deadline deadline) {
  if (!DiskProbe(journal_.folder(), life_patience).is_answered()) give_up("found the disk stalled", true);
  // Each level of the tree measures its clocks in turn.
  const auto levels = static_cast<int>(std::bit_width(static_cast<unsigned>(mesh_.size())));
  const Deadline answered_by = std::min(deadline, Deadline(life_patience + levels * 400ms));
  measure_clocks_together(answered_by);
  TreeExchange roll_call(mesh_, answered_by);
  roll_call.gather({});
  roll_call.broadcast({});
}

void Agent::note_why_it_ends() {
  if (journal_.was_removed()) {
    node_.add_problem("recording-removed",
                      "The agent's recording, with this node's clock, has been removed from the folder "
                      "'recordings'. Leave that folder alone while the job runs.");
  }
  // Slurm signals one step after another, so the tasks may have ended before an agent gets its SIGTERM.
  const bool task_failed = !fields_under(node_.notes().facts, fact::task_end_prefix).empty();
  const std::string state = mesh_.is_root() && (terminated_ || task_failed) ? state_of_job(session_.job) : "";
  const bool by_time_limit = has_any(state, {"TIMEOUT", " TimeLimit"});
  if (terminated_ || by_time_limit || state.starts_with("COMPLETING") || state.starts_with("CANCELLED")) {
    const JobEnd end{terminated_at_.value_or(monotonic_now()), by_time_limit};
    node_.add_facts({{fact::job_end, encode_fields(to_fields(end))}});
  } else if (orphaned_at_) {
    node_.add_problem(
        "supervisor-killed",
        "Recording stopped at " + format_time(*orphaned_at_) +
            ", before the job did, because gpu-profile-supervisor, or the srun that it had started "
            "the agents with, was killed. A login node that limits long-running processes may do "
            "that; then use sbatch.");
  }
}

void Agent::finish() {
  const Deadline deadline = finish_by_.value_or(Deadline(0s));
  check_disk_and_peers(deadline);
  if (!interim_) node_.finish_collectors(std::min(deadline, Deadline(2s)));
  node_.conclude_processes();
  note_why_it_ends();
  journal_.write_facts({{fact::ended, ""}});

  for (; reports_.is_busy(); node_.serve(2ms)) reports_.progress(true);
  const auto built = reports_.build_last(deadline);
  bool eventful = false;
  if (built) {
    eventful = is_eventful(built->summary) || interim_;
    Fields message{{"type", agent_message::summary},
                   {"text", closing_message(*built, session_.shown_folder)}};
    if (eventful) message["eventful"] = "1";
    if (interim_) message["interim"] = "1";
    supervisor_.send(message);
    // Until it has passed through srun, this step must not end.
    const Deadline received_by = std::min(deadline, Deadline(2s));
    for (auto answer = supervisor_.receive(received_by);
         answer && field(*answer, "type") != agent_message::received;) {
      answer = supervisor_.receive(received_by);
    }
  }
  eventful = !TreeExchange(mesh_, deadline).broadcast(eventful ? "1" : "").empty();
  if (!eventful && session_.inherited) recording::release_folder(journal_.folder(), session_.token);
  end_process_after(1s, nullptr);
  mesh_.leave();
}

}  // namespace gpu_profile
