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
}

void AgentLink::update() {
  if (!connection_ && !control_) connection_ = connect_to(session_.token, Door::collectors, ::geteuid());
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

Schedule AgentLink::schedule() const {
  if (!control_ || !(*control_)->window_known) return estimate_;
  return {Time((*control_)->start_ns), Time((*control_)->stop_ns)};
}

Descriptor AgentLink::create_recording() {
  if (tell({{"type", collector_message::recording}})) {
    const Deadline deadline(2s);
    while (!recording_ && connection_ && await(connection_.get(), POLLIN, deadline)) update();
    if (recording_ && recording_->attached) return std::move(recording_->attached);
    if (recording_) throw std::runtime_error(field(recording_->fields, "error"));
  }
  return recording::create_process_recording(recording::claim_folder(session_.folder, session_.token),
                                             host_name(), ::getpid());
}

}  // namespace gpu_profile
