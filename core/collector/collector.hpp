// The recording thread of a process that uses CUDA, and what it does in each round.
#pragma once

#include <atomic>
#include <optional>

#include "core/collector/activity_decoder.hpp"
#include "core/collector/agent_link.hpp"
#include "core/collector/device_watch.hpp"
#include "core/collector/doorbell.hpp"
#include "core/collector/gpu_follower.hpp"
#include "core/collector/problem.hpp"
#include "core/collector/sampler_links.hpp"
#include "core/collector/window_gate.hpp"

namespace gpu_profile {

// One for each process, and never destroyed.
class Collector {
 public:
  // Made inside cuInit. When it returns, tracing is on if the window is open, and the thread runs.
  explicit Collector(Session session);

  // Has the thread write out everything and end. Waits for that, but only for a few seconds.
  void finish();

  // On the program's thread that has raised the start trigger.
  void start_tracing_now() noexcept;

  // Reads what can only be read on one of the program's threads. For just before finish.
  void look_at_program();

  // Also for the child of a fork, which must not keep the agent and the samplers waiting.
  void abandon() {
    agent_.hang_up();
    if (samplers_) samplers_->hang_up();
  }

 private:
  void run() noexcept;
  // Runs `work`; if that fails, says why, once, and gives up tracing.
  void guarded(const std::function<void()>& work);
  void give_up(const CollectorProblem& problem);

  void round();
  void last_round();
  void follow_schedule();
  void set_tracing(bool on);
  void flush_cupti();
  void gather();
  void watch_devices();
  void open_recording();
  void gather_ranges();
  void gather_samples();
  void choose_detail();

  const Session session_;
  const Settings settings_;
  AgentLink agent_{session_};
  DeviceWatch devices_;
  GpuFollower follower_{session_};
  Recorder recorder_{settings_, [this] { return agent_.create_recording(); }};
  WindowGate gate_{settings_, agent_, recorder_};
  ActivityDecoder decoder_{recorder_.batch(), recorder_.dictionary()};
  std::optional<CuptiBroker> broker_;
  std::optional<SamplerLinks> samplers_;

  SeenNames seen_names_;
  Deadline next_names_{0s};
  recording::Communicator largest_communicator_;
  bool reduced_ = false;
  bool mpi_traced_ = false;
  std::atomic<bool> uses_mpi_{false};
  bool mpi_noted_ = false;
  std::atomic<bool> may_trace_{true};
  std::atomic<bool> started_by_program_{false};
  bool tracing_ = false;
  bool failed_ = false;
  bool can_record_ = true;
  Deadline next_flush_{0s};
  std::optional<Ticks> held_since_;  // what the broker last said
  Deadline force_flush_{0s};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> finished_{false};
  Doorbell finished_bell_;
};

}  // namespace gpu_profile
