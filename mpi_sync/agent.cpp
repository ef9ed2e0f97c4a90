#include "mpi_sync/agent.hpp"

#include <set>

#include "core/profile/build.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "mpi_sync/tree_exchange.hpp"
#include "mpi_sync/watchdog.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;
using recording::StopCause;

constexpr Time tick = 20ms;
constexpr Time clock_period = 10s;
constexpr Time start_patience = 120s;
// After SIGTERM, for the tasks to end first.
constexpr Time termination_grace = 2s;

// The values of the field "type" in letters with Tag::control.
namespace news_type {
constexpr const char* window = "window";          // down: the window as it stands
constexpr const char* open = "open";              // up: a process raised the start trigger
constexpr const char* close = "close";            // up: please stop it
constexpr const char* ended = "ended";            // up: every task in the sender's subtree has ended
constexpr const char* release = "release";        // down: others still run, so let that last task go
constexpr const char* terminated = "terminated";  // up: an agent got SIGTERM
constexpr const char* finish = "finish";          // down: build the reports
}  // namespace news_type

Fields stop_news(const char* type, Time stop, StopCause cause) {
  return {{"type", type}, {"stop", to_field(stop)}, {"cause", std::to_string(static_cast<int>(cause))}};
}

StopCause cause_in(const Fields& news) {
  return static_cast<StopCause>(number_field(news, "cause").value_or(0));
}

// Those of this host and, for the root, of the hosts that a launcher reached and that have no agent.
std::vector<std::string> recordings_to_read(const std::string& folder, bool is_root) {
  if (!is_root) return recording::list_recordings(folder, host_name());
  std::vector<std::string> paths = recording::list_recordings(folder);
  std::set<std::string> other_agents;
  for (const std::string& path : paths) {
    if (path.ends_with(recording::agent_recording_suffix)) other_agents.insert(recording::host_in_name(path));
  }
  other_agents.erase(host_name());
  std::erase_if(
      paths, [&](const std::string& path) { return other_agents.contains(recording::host_in_name(path)); });
  return paths;
}

}  // namespace

Agent::Agent(Session session, std::optional<int> tasks, const std::atomic<bool>& terminated)
    : session_(std::move(session)),
      terminated_(terminated),
      journal_(session_, fact::role_agent),
      node_(session_, journal_, tasks),
      mesh_(
          (end_process_after(start_patience, "while starting MPI"), [this](Time nap) { node_.serve(nap); })),
      supervisor_(STDIN_FILENO, STDOUT_FILENO) {
  journal_.write_facts(
      {{fact::node_index, std::to_string(mesh_.index())}, {fact::node_count, std::to_string(mesh_.size())}});
}

void Agent::run() {
  const Deadline started_by(start_patience);
  measure_clocks_together(started_by);
  TreeExchange(mesh_, started_by).gather({});
  if (mesh_.is_root()) supervisor_.send({{"type", agent_message::ready}});
  end_process_after(never, nullptr);
  while (!finish_by_) watch_job();
  finish();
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
  publish_window();
}

void Agent::watch_job() {
  node_.serve(tick, mesh_.is_root() ? STDIN_FILENO : -1);
  if (mesh_.is_root()) hear_supervisor();
  watch_node();
  mesh_.progress();
  while (const auto letter = mesh_.take(Tag::control)) hear(letter->from, decode_fields(letter->bytes));
  if (finish_by_) return;

  if (mesh_.is_root() && next_clock_round_.passed()) {
    next_clock_round_ = Deadline(clock_period);
    record_clock(clocks_.begin_round(ClockSync::Effort::brief, Deadline(2s)));
  } else if (const auto offer = mesh_.take(Tag::clock_offer)) {
    record_clock(clocks_.join_round(*offer, Deadline(2s)));
  }
}

void Agent::watch_node() {
  node_.look_for_strays();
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

  if (!origin_ || !clocks_.offset()) return;
  const Time ahead = clocks_.offset()->offset + *origin_;
  if (const auto fired = node_.take_trigger())
    tell_root({{"type", news_type::open}, {"start", to_field(*fired - ahead)}});
  if (const auto full = node_.take_full())
    tell_root(stop_news(news_type::close, *full - ahead, StopCause::max_size));
  if (session_.max_job_size && next_size_check_.passed() && monotonic_now() - ahead < window_.span.end) {
    next_size_check_ = Deadline(250ms);
    // Each node may use its share, so that no agent has to hear from all the others.
    if (node_.recorded_bytes() >= *session_.max_job_size / static_cast<uint64_t>(mesh_.size())) {
      tell_root(stop_news(news_type::close, monotonic_now() - ahead, StopCause::max_job_size));
    }
  }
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
  if (supervisor_.ended()) begin_finishing(hurried_finish_timeout);
}

void Agent::hear(int from, const Fields& news) {
  const std::string type = field(news, "type");
  if (type == news_type::window) {
    adopt_window(news);
  } else if (type == news_type::finish) {
    interim_ = news.contains("interim");
    begin_finishing(time_field(news, "patience").value_or(0s));
  } else if (type == news_type::ended) {
    subtree_member_ended(from);
  } else if (type == news_type::release) {
    release(held_member_);
  } else {
    tell_root(news);
  }
}

void Agent::tell_root(const Fields& news) {
  if (!mesh_.is_root()) return mesh_.post(mesh_.parent(), Tag::control, encode_fields(news));
  if (field(news, "type") == news_type::open) open_window(time_field(news, "start").value_or(never));
  if (field(news, "type") == news_type::close)
    close_window(time_field(news, "stop").value_or(never), cause_in(news));
  if (field(news, "type") == news_type::terminated && !termination_) termination_.emplace(termination_grace);
}

void Agent::tell_all(const Fields& news) {
  mesh_.post_to_children(Tag::control, encode_fields(news));
}

void Agent::set_origin(Time age, Time wall) {
  if (origin_) return;
  const Settings settings = parse_settings(session_.options);
  origin_ = monotonic_now() - age;
  session_.launched_wall = wall;
  open_window(settings.start_range ? never : settings.start_delay);
}

void Agent::open_window(Time start) {
  if (start > window_.span.start) return;
  window_.span.start = start;
  const std::optional<Time> duration = parse_settings(session_.options).duration;
  const bool timed = duration && start + *duration < window_.span.end;
  close_window(timed ? start + *duration : window_.span.end, timed ? StopCause::duration : window_.cause);
}

void Agent::close_window(Time stop, StopCause cause) {
  if (!origin_ || stop > window_.span.end) return;
  Fields news = stop_news(news_type::window, stop, cause);
  news.insert({{"start", to_field(window_.span.start)},
               {"origin", to_field(*origin_)},
               {"wall", to_field(session_.launched_wall)}});
  adopt_window(news);
}

void Agent::adopt_window(const Fields& news) {
  tell_all(news);
  origin_ = time_field(news, "origin");
  window_.span = {time_field(news, "start").value_or(0s), time_field(news, "stop").value_or(never)};
  window_.cause = cause_in(news);
  publish_window();
  journal_.write_facts({{fact::origin, field(news, "origin")},
                        {fact::session_prefix + std::string("launched"), field(news, "wall")}});
  journal_.write(
      recording::Window{window_.index, window_.span.start.count(), window_.span.end.count(), cause_in(news)});
}

void Agent::publish_window() {
  if (!origin_ || !clocks_.offset() || window_.span.start == never) return;
  const Time ahead = clocks_.offset()->offset + *origin_;
  node_.publish_window(window_.span.start + ahead, window_.span.end + ahead);
}

// srun may give up its allocation, and the agents' step with it, as soon as the last task has ended.
// So that task is held until the reports are done; holding any other would delay srun -K.
void Agent::subtree_member_ended(int member) {
  if (++members_ended_ <= mesh_.children().size()) return release(member);
  held_member_ = member;
  if (mesh_.is_root())
    return begin_finishing(termination_ ? hurried_finish_timeout : session_.finish_timeout);
  mesh_.post(mesh_.parent(), Tag::control, encode_fields({{"type", news_type::ended}}));
}

void Agent::release(int member) {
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
    if (!interim_) close_window(monotonic_now() - origin_.value_or(0s), StopCause::exit);
    if (!interim_) supervisor_.send({{"type", agent_message::finishing}, {"patience", to_field(patience)}});
  }
  Fields news{{"type", news_type::finish}, {"patience", to_field(patience)}};
  if (interim_) news["interim"] = "1";
  tell_all(news);
}

void Agent::finish() {
  const Deadline deadline = finish_by_.value_or(Deadline(0s));
  measure_clocks_together(deadline);
  if (!interim_) node_.finish_collectors(std::min(deadline, Deadline(2s)));
  journal_.write_facts({{fact::ended, ""}});

  TreeExchange exchange(mesh_, deadline);
  JobAnalyser analyser(recordings_to_read(journal_.folder(), mesh_.is_root()), exchange, node_.problems());
  const auto built = build_reports(journal_.folder(), analyser, exchange);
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
  eventful = !exchange.broadcast(eventful ? "1" : "").empty();
  if (!eventful && session_.inherited) recording::release_folder(journal_.folder(), session_.token);
  end_process_after(1s, nullptr);
  mesh_.leave();
}

}  // namespace gpu_profile
