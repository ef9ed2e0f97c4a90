// A collector's connection to the agent of its node. Everything here works without one too.
#pragma once

#include <deque>
#include <optional>

#include "core/session/control_block.hpp"
#include "core/session/session.hpp"
#include "core/session/socket.hpp"
#include "core/vendor/problem.hpp"

namespace gpu_profile {

class AgentLink {
 public:
  explicit AgentLink(const Session& session);

  // Connects if it has not yet, since agents may start late, and takes in what the agent has sent.
  void update();

  // A collector_message, which waits for an agent if there is none yet.
  void report(const Fields& message);

  // The agents' or, until they have one, what the wall clock and our own triggers say that it is.
  [[nodiscard]] Schedule schedule();

  [[nodiscard]] bool job_has_ended() const { return control_ && (*control_)->finishing; }

  // Whether an agent has said that it needs no collector_message::frames.
  [[nodiscard]] bool declines_frames() const { return declines_frames_; }

  // An empty file for this process: from the agent, else from a script's supervisor, else made here.
  // None if the profile has ended, as one that a stale environment names has. Throws on failure.
  Descriptor create_recording();

  // Of a process that cannot record. Returns whether there was an agent, or a script's supervisor, to tell.
  [[nodiscard]] bool tell_problem(const CollectorProblem& problem) const;

  // Returns whether there was an agent to tell.
  [[nodiscard]] bool tell(const Fields& message) const {
    return connection_ && send_message(connection_, message);
  }

  // For what may be left out: it keeps room for the other messages while the agent does not read.
  [[nodiscard]] bool has_room() const;

  // The latest collector_message::look, once.
  std::optional<Message> take_look_request() { return std::exchange(look_request_, std::nullopt); }

  [[nodiscard]] std::vector<int> descriptors() const {
    return {connection_.get(), control_ ? control_->descriptor() : -1};
  }

  // The agent waits for this before it reads the recording.
  void hang_up() { connection_.close(); }

 private:
  const Session& session_;
  const Time launch_;  // on the monotonic clock, by the wall clock
  WindowPlan own_plan_;
  std::optional<Schedule> agents_schedule_;
  bool took_over_ = false, declines_frames_ = false;
  std::deque<Fields> untold_;
  Descriptor connection_;
  std::optional<SharedControlBlock> control_;
  std::optional<Message> recording_, look_request_;
};

}  // namespace gpu_profile
