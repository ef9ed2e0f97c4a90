// A collector's connection to the agent of its node. Everything here works without one too.
#pragma once

#include <optional>

#include "core/control/control_block.hpp"
#include "core/control/session.hpp"
#include "core/control/socket.hpp"

namespace gpu_profile {

// On this host's monotonic clock.
struct Schedule {
  Time start;
  Time stop;
};

class AgentLink {
 public:
  explicit AgentLink(const Session& session);

  // Connects if it has not yet, since agents may start late, and takes in what the agent has sent.
  void update();

  // This process has raised the start trigger, at that time.
  void raise_trigger(Time at);

  // The agents' window or, until they have one, what the wall clock or our own trigger says that it is.
  [[nodiscard]] Schedule schedule() const;

  [[nodiscard]] bool job_has_ended() const { return control_ && (*control_)->finishing; }

  // An empty file for this process: from the agent, else from a script's supervisor, else made here.
  // None if the profile has ended, as one that a stale environment names has. Throws on failure.
  Descriptor create_recording();

  // Returns whether there was an agent to tell.
  bool tell(const Fields& message) const { return connection_ && send_message(connection_, message); }

  // The agent waits for this before it reads the recording.
  void hang_up() { connection_.close(); }

 private:
  const Session& session_;
  Schedule estimate_{};
  std::optional<Time> untold_trigger_;
  Descriptor connection_;
  std::optional<SharedControlBlock> control_;
  std::optional<Message> recording_;
};

}  // namespace gpu_profile
