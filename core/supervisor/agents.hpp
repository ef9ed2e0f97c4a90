// A profile's agents, as their supervisor sees them.
#pragma once

#include <deque>
#include <functional>

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

class Agents {
 public:
  struct Outcome {
    std::string text;  // for the user
    bool eventful;     // as is_eventful says
    bool interim = false;
  };

  // Starts them. Their messages go to a log in the profile's folder.
  // `tell` gets each of their messages about a window or an alert.
  Agents(const Request& request, std::function<void(const Fields&)> tell);

  // The job was launched at these times; they are told as soon as they are ready.
  void set_launch(Time monotonic, Time wall);

  // Handles what they say, until one thing has changed or the deadline has passed.
  void listen(Deadline deadline);

  // To poll for reading; -1 once they have ended.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool starting() const { return socket_ && !ready_; }

  // Has them build the reports, unless they are at it already, and waits for that.
  // Returns the deadline that the reports have, for whoever takes over if there is no outcome.
  Deadline finish(Time timeout);

  [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }

  // Whether one gave up because the output folder's disk does not answer.
  [[nodiscard]] bool disk_has_stalled() const { return failure_.contains("disk"); }

  // Why there is no outcome, as a sentence.
  [[nodiscard]] std::string failure() const;

  // Ends them if they do not end by themselves. If they have succeeded, it removes their log.
  void shut_down();

 private:
  void hang_up();
  void end_launcher(Deadline deadline);
  void start_next();
  void send_launch();

  std::function<void(const Fields&)> tell_;
  std::deque<std::function<Command()>> attempts_;
  std::string log_path_;
  Descriptor log_;
  Descriptor socket_;
  std::optional<Child> process_;
  std::optional<LineChannel> channel_;
  std::optional<std::pair<Time, Time>> launch_;
  Fields failure_;  // the message of the first that gave up
  bool ready_ = false;
  std::optional<Deadline> finish_by_;
  std::optional<Deadline> sign_by_;  // for the first agent's next heartbeat, or for the agents' end
  std::optional<Outcome> outcome_;
};

}  // namespace gpu_profile
