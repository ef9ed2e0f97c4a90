#include "core/collector/agent_link.hpp"

#include <poll.h>
#include <unistd.h>

#include "core/os/self.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {

AgentLink::AgentLink(const Session& session) : session_(session) {
  const Settings settings = parse_settings(session.options);
  const Time start = monotonic_now() - (wall_now() - session.launched_wall) + settings.start_delay;
  // From launch means from now, also where this host's wall clock is behind srun's.
  estimate_ = {settings.start_delay == Time(0) ? -never : start,
               settings.duration ? start + *settings.duration : never};
  if (settings.start_range) estimate_ = {never, never};
}

void AgentLink::update() {
  if (!connection_ && !control_) connection_ = connect_to(session_.token, Door::collectors, ::geteuid());
  if (untold_trigger_ && tell({{"type", collector_message::triggered}, {"time", to_field(*untold_trigger_)}}))
    untold_trigger_.reset();
  while (connection_) {
    std::optional<Message> message = receive_message(connection_);
    if (!message) break;
    const std::string type = field(message->fields, "type");
    if (type.empty()) connection_.close();
    if (type == collector_message::control && message->attached)
      control_.emplace(std::move(message->attached));
    if (type == collector_message::recording) recording_ = std::move(message);
  }
}

void AgentLink::raise_trigger(Time at) {
  const std::optional<Time> duration = parse_settings(session_.options).duration;
  estimate_ = {at, duration ? at + *duration : never};
  untold_trigger_ = at;
}

Schedule AgentLink::schedule() const {
  if (!control_ || !(*control_)->window_known) return estimate_;
  return {Time((*control_)->start_ns), Time((*control_)->stop_ns)};
}

Descriptor AgentLink::create_recording() {
  const Deadline deadline(2s);
  if (tell({{"type", collector_message::recording}})) {
    while (!recording_ && connection_ && await(connection_.get(), POLLIN, deadline)) update();
  } else if (const Descriptor supervisor = connect_to(session_.token, Door::recordings, ::geteuid())) {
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
