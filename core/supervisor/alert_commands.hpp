// Runs --gpu-profile-on-alert beside the job. Nothing here waits for a command while the job runs.
#pragma once

#include <list>

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

class AlertCommands {
 public:
  explicit AlertCommands(const Request& request) : request_(request) {}

  // `alert` is an agent_message::alert. Does nothing if there is no command, or for an alert's end.
  void start(const Fields& alert);

  // Tells the user of those that have failed.
  void reap();

  // Gives one that has only just started a moment. Any that still runs is then left to itself.
  void finish();

  [[nodiscard]] bool is_busy() const { return !running_.empty(); }

 private:
  struct Running {
    std::string kind;
    Deadline grace;
    Descriptor last_errors;
    Child tail, command;
  };

  const Request& request_;
  std::list<Running> running_;
};

}  // namespace gpu_profile
