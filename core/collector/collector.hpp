// The hub of a process that uses CUDA: its recording thread, and what that does in each round. Until the
// process ends it waits for CUDA only briefly, so it goes on writing while the program hangs.
#pragma once

#include <atomic>

#include "core/collector/agent_link.hpp"
#include "core/collector/frame_news.hpp"
#include "core/collector/gpu_follower.hpp"
#include "core/collector/look_answers.hpp"
#include "core/collector/pulse_maker.hpp"
#include "core/collector/source_set.hpp"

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
  void start_tracing_now() noexcept { sources_.start_for_trigger(); }

  // Reads what can only be read on one of the program's threads. For just before finish.
  void look_at_program();

  // The child of a fork must not keep the agent, or a source's helper, waiting.
  void abandon_in_child() {
    if (!has_own_descriptors_) hang_up();
  }

 private:
  void run() noexcept;
  void hang_up();
  void wait_until(const std::function<bool()>& done, Time timeout);
  // If `work` fails, this says why, once, and stops all sources.
  void give_up_on_failure(const std::function<void()>& work);
  void give_up(const CollectorProblem& problem);

  void round();
  [[nodiscard]] bool is_at_rest() const;
  void send_pulse() noexcept;
  void last_round();
  void drain_everything(bool process_ends);
  void drain(Drain::Occasion occasion);
  void follow_schedule();
  void watch_devices(const std::vector<uint32_t>& worked_ordinals = {});
  void open_recording();
  void note_memory_limit();

  const Session session_;
  const Settings settings_;
  const std::string process_id_;
  AgentLink agent_{session_};
  DeviceWatch devices_;
  GpuFollower follower_{session_};
  Recorder recorder_{settings_, [this] { return agent_.create_recording(); }};
  WindowGate gate_{settings_, agent_, recorder_};
  SourceSet sources_;
  CudaThread& cuda_thread_ = sources_.cuda_thread();
  Hub hub_;
  LookAnswers look_answers_{agent_, recorder_, sources_, devices_};
  PulseMaker pulses_;
  FrameNews frame_news_{agent_};

  bool has_given_up_ = false;
  bool can_record_ = true;
  Deadline next_write_{0s}, next_pulse_{0s}, next_driver_look_{0s};
  bool noted_exec_ = false;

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
