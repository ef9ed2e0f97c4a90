// Decides, from the agents' schedule and this process's own triggers, when it traces, and when what it
// traces is written and not only held in the look-back. It never waits for anybody.
#pragma once

#include "core/collector/agent_link.hpp"
#include "core/collector/program_triggers.hpp"
#include "core/collector/recorder.hpp"

namespace gpu_profile {

class WindowGate {
 public:
  WindowGate(const Settings& settings, AgentLink& agent, Recorder& recorder)
      : settings_(settings), agent_(agent), recorder_(recorder) {}

  // Passes on this process's triggers. Returns whether it should trace now.
  bool wants_tracing();

  // After tracing has been set accordingly, or has failed. Throws if the recording cannot be written.
  void follow(bool tracing);

  // After the recorder has written: closes a window that has filled it, and tells the agent of those that are
  // whole.
  void after_writing();

  // Another rank may have raised a trigger that this one has not heard of yet, so all that it holds is
  // written.
  void end_with_process(bool tracing);

  // Whether no window has opened yet; whether another may; whether none will, and all is written.
  [[nodiscard]] bool is_waiting() const { return window_ == 0; }
  [[nodiscard]] bool expects_more() const { return expects_more_; }
  [[nodiscard]] bool is_done() const { return done_; }

  // For an instant between its making and now.
  [[nodiscard]] Ticks ticks_at(Time monotonic) const;

 private:
  void pass_on_triggers();
  void tell_triggers(const Schedule& schedule, Time now);
  void begin_recording(const Window& window, Time now);
  [[nodiscard]] Time monotonic_at(Ticks ticks) const;

  const Settings& settings_;
  AgentLink& agent_;
  Recorder& recorder_;
  const recording::Anchor created_ = take_anchor();

  uint32_t window_ = 0;       // the latest that is or was recorded
  uint32_t full_window_ = 0;  // the latest that has filled the recording
  uint32_t written_window_ = 0;
  uint32_t armed_for_ = 0;
  Time wanted_from_ = never;  // the start of the earliest window that is still in the look-back
  Time own_start_{0};
  Time own_until_ = -never;  // by its own stop trigger
  Time recorded_until_ = -never;
  bool recording_ = false;
  bool expects_more_ = true;
  std::optional<Ticks> tracing_since_;
  bool noted_as_tracing_ = false;
  bool done_ = false;
};

}  // namespace gpu_profile
