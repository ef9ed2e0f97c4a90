// Messages as lines on a stream, for the plugin, the supervisor and the first agent, whose stdio
// passes through srun.
#pragma once

#include <optional>
#include <string>

#include "core/base/fields.hpp"

namespace gpu_profile {

// The values of the field "type" between the supervisor and the first agent.
namespace agent_message {
// From the agent: all agents run, and have measured their clocks.
inline constexpr const char* ready = "ready";
// To the agent: the job was launched the field "age" ago, at "wall" on the supervisor's clock.
inline constexpr const char* launched = "launched";
// From the agent: the field "text" tells the user of a window that has closed.
inline constexpr const char* window = "window";
// From the agent: an alert has been raised or, with the field "ended", has ended. The field "text" is for the
// job's log, "kind" is its kind, and "json" is for --gpu-profile-on-alert.
inline constexpr const char* alert = "alert";
// To the agent, and from the plugin to the supervisor: the job has ended. A stream that ends without it has
// lost its sender, and recording ends all the same.
inline constexpr const char* finish = "finish";
// From the agent: the job has ended, and the reports will take at most the field "timeout". It is repeated
// until the summary comes.
inline constexpr const char* finishing = "finishing";
// From the agent: the reports are written. The field "text" is for the user; "eventful" is present
// unless no process used a GPU, and "interim" if the job is still running.
inline constexpr const char* summary = "summary";
// From any agent: it has given up, as the field "text" says; "disk" is present if that has stalled.
inline constexpr const char* failed = "failed";
// To the agent: the summary has arrived.
inline constexpr const char* received = "received";
}  // namespace agent_message

// An agent that is building the reports counts as lost if it gives no sign of life for this long.
inline constexpr Time longest_agent_silence = 5s;

// Does not own its descriptors.
class LineChannel {
 public:
  LineChannel(int input, int output) : input_(input), output_(output) {}

  // Does nothing if the other end has gone.
  void send(const Fields& message) const;

  // The next message; nothing at the deadline or the end of the stream. Other lines are passed over.
  std::optional<Fields> receive(Deadline deadline);

  [[nodiscard]] bool ended() const { return ended_; }

 private:
  int input_;
  int output_;
  std::string pending_;
  bool ended_ = false;
};

}  // namespace gpu_profile
