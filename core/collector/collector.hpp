// The recording thread of a process that uses CUDA, and what it does in each round. It never waits for
// CUDA or CUPTI for longer than a round, so it goes on writing while the program hangs.
#pragma once

#include <atomic>
#include <optional>

#include "core/collector/activity_decoder.hpp"
#include "core/collector/agent_link.hpp"
#include "core/collector/cupti_thread.hpp"
#include "core/collector/gpu_follower.hpp"
#include "core/collector/sampler_links.hpp"
#include "core/collector/window_gate.hpp"
#include "core/vendor/problem.hpp"

namespace gpu_profile {

// One for each process, and never destroyed.
class Collector {
 public:
  // Made inside cuInit. When it returns, tracing is on if the window is open.
  explicit Collector(Session session);

  // Starts its threads. If it cannot, it turns tracing off, and throws.
  void start();

  // ---- Each of these has all that there is written out. It waits for that, but only for a few seconds.

  // The process is about to exit, and the thread ends.
  void finish(int exit_code);
  // The process may be killed at any moment, or may go on.
  void save();
  // The same, and the recording says that the process has called exec, until that is taken back.
  void save_before_exec();
  void exec_has_failed() { execs_ = false; }

  // On the program's thread that has raised the start trigger.
  void start_tracing_now() noexcept;

  // Reads what can only be read on one of the program's threads. For just before finish.
  void look_at_program();

  // The child of a fork must not keep the agent and the samplers waiting.
  void abandon_in_child() {
    if (!has_own_descriptors_) hang_up();
  }

 private:
  void run() noexcept;
  void hang_up();
  void wait_until(const std::function<bool()>& done, Time patience);
  // Runs `work`; if that fails, says why, once, and gives up tracing.
  void guarded(const std::function<void()>& work);
  void give_up(const CollectorProblem& problem);

  void round();
  void last_round();
  void collect_everything(bool process_ends);
  void follow_schedule();
  void want_tracing(bool on);
  [[nodiscard]] bool is_tracing() const { return broker_ && broker_->is_tracing(); }
  void flush_cupti();
  void gather();
  void gather_held_work(bool is_last_look);
  void watch_devices();
  void open_recording();
  void gather_ranges();
  void gather_samples();
  void choose_detail();
  void note_memory_limit();

  const Session session_;
  const Settings settings_;
  AgentLink agent_{session_};
  DeviceWatch devices_;
  GpuFollower follower_{session_};
  Recorder recorder_{settings_, [this] { return agent_.create_recording(); }};
  WindowGate gate_{settings_, agent_, recorder_};
  ActivityDecoder decoder_{recorder_.batch(), recorder_.dictionary()};
  std::optional<CuptiBroker> broker_;
  CuptiThread cupti_{devices_, broker_};
  std::optional<SamplerLinks> samplers_;

  SeenNames seen_names_;
  Deadline next_names_{0s};
  recording::Communicator largest_communicator_;
  bool reduced_ = false;
  bool mpi_traced_ = false;
  std::atomic<bool> uses_mpi_{false};
  bool mpi_noted_ = false;
  std::atomic<bool> may_trace_{true};
  bool failed_ = false;
  bool can_record_ = true;
  Deadline next_flush_{0s};
  std::optional<Ticks> held_since_;  // what the broker last said
  Deadline force_flush_{0s};
  UntimedWork untimed_;  // at the last look
  std::pair<Ticks, std::string> noted_as_untimed_;
  bool noted_exec_ = false;
  const std::string process_id_;

  // Between the program's threads and the recording thread.
  std::atomic<bool> has_own_descriptors_{false};
  std::atomic<bool> is_running_{false};
  std::atomic<uint64_t> saves_wanted_{0}, saves_done_{0};
  std::atomic<bool> execs_{false};
  std::atomic<int> exit_code_{0};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> finished_{false};
  Doorbell progress_bell_;
};

}  // namespace gpu_profile
