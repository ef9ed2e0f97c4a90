#include "core/collector/agent_link.hpp"

#include <poll.h>
#include <unistd.h>

#include <utility>

#include "core/base/self.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {

// No later than now, also where this host's wall clock is behind srun's.
AgentLink::AgentLink(const Session& session)
    : session_(session),
      launch_(monotonic_now() - std::max(wall_now() - session.launched_wall, Time(0))),
      own_plan_(parse_settings(session.options)) {}

void AgentLink::update() {
  if (!connection_ && !control_) connection_ = connect_from_job(session_.token, Endpoint::collectors);
  while (!untold_.empty() && tell(untold_.front())) untold_.pop_front();
  while (connection_) {
    std::optional<Message> message = receive_message(connection_);
    if (!message) break;
    const std::string type = field(message->fields, "type");
    if (type.empty()) connection_.close();
    if (type == collector_message::control && message->attached) {
      control_.emplace(std::move(message->attached));
      declines_frames_ = !message->fields.contains(collector_message::frames);
    }
    if (type == collector_message::recording) {
      recording_ = std::move(message);
    } else if (type == collector_message::look) {
      look_request_ = std::move(message);
    }
  }
}

void AgentLink::report(const Fields& message) {
  // This bounds the memory of a process whose agent never comes.
  constexpr size_t most_untold = 1024;
  apply_window_message(message, launch_, own_plan_);
  if (untold_.size() < most_untold) untold_.push_back(message);
  update();
}

bool AgentLink::tell_problem(const CollectorProblem& problem) const {
  const Fields message{
      {"type", collector_message::problem}, {"kind", problem.kind()}, {"text", problem.what()}};
  return tell(message) || send_message(connect_from_job(session_.token, Endpoint::problems), message);
}

bool AgentLink::has_room() const {
  return connection_ && await(connection_.get(), POLLOUT, Deadline(0s));
}

Schedule AgentLink::schedule() {
  if (const auto published = control_ ? (*control_)->schedule() : std::nullopt) agents_schedule_ = published;
  if (agents_schedule_ && (connection_ || job_has_ended())) return *agents_schedule_;
  // An agent that has died leaves the rest to us.
  if (const auto last = std::exchange(agents_schedule_, std::nullopt);
      last && !std::exchange(took_over_, true)) {
    for (const Window& window : {last->before, last->latest})
      own_plan_.adopt({window.index, {window.span.start - launch_, window.span.end - launch_}, window.cause});
  }
  own_plan_.advance(monotonic_now() - launch_);
  return schedule_of(own_plan_, launch_);
}

Descriptor AgentLink::create_recording() {
  // An agent that is silent for this long is stuck, and the process then makes the file itself.
  constexpr Time answer_timeout = 2s;
  const Deadline deadline(answer_timeout);
  recording_.reset();
  if (tell({{"type", collector_message::recording}})) {
    while (!recording_ && connection_ && await(connection_.get(), POLLIN, deadline)) update();
  } else if (const Descriptor supervisor = connect_from_job(session_.token, Endpoint::recordings)) {
    if (await(supervisor.get(), POLLIN, deadline)) recording_ = receive_message(supervisor);
  }
  if (recording_ && recording_->attached) return std::move(recording_->attached);
  if (recording_ && recording_->fields.contains("error"))
    throw std::runtime_error(field(recording_->fields, "error"));

  const std::string folder = recording::claim_folder(session_.folder, session_.token);
  if (recording::has_ended(folder)) return {};
  return recording::create_process_recording(folder, host_name(), ::getpid());
}

}  // namespace gpu_profile
