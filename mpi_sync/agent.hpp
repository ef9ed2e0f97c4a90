// One node's agent, from the start of a profile to its reports.
#pragma once

#include <csignal>

#include "core/session/line_channel.hpp"
#include "mpi_sync/clock_sync.hpp"
#include "mpi_sync/run_watcher.hpp"
#include "mpi_sync/stack_inquiry.hpp"
#include "mpi_sync/window_coordinator.hpp"
#include "mpi_sync/window_reports.hpp"

namespace gpu_profile {

class Agent {
 public:
  // `terminated` becomes true on SIGTERM, which is how Slurm announces scancel and time limits.
  Agent(Session session, std::optional<int> tasks, const std::atomic<bool>& terminated);

  // Throws if another agent fails. The supervisor then builds the reports.
  void run();

 private:
  void serve_while_waiting(Time pause);
  void measure_clocks_together(Deadline deadline);
  void record_clock(const std::optional<ClockOffset>& measured);

  ControlAnswer answer_command(const std::string& words);
  void poll_job();
  void poll_node();
  void handle_supervisor_messages();
  void handle_message(int from, const Fields& message);
  void send_to_root(const Fields& message);
  void send_to_children(const Fields& message);

  void set_origin(Time age, Time wall);
  void adopt_origin(const Fields& message);
  void publish_clock();
  void send_window_updates();

  void subtree_member_ended(int member);
  void release(int member);
  void begin_finishing(Time timeout);
  void check_disk_and_peers(Deadline deadline);
  void note_why_it_ends();
  void finish();

  Session session_;
  const std::atomic<bool>& terminated_;
  NodeJournal journal_;
  NodeServer node_;
  AgentTree tree_;
  ClockSync clocks_{tree_};
  LineChannel supervisor_;  // only the root agent is connected to the supervisor

  std::optional<Time> origin_;  // the launch, on the first node's clock
  WindowCoordinator windows_{session_, journal_, node_};
  WindowReports reports_{tree_, node_, session_, journal_.folder()};
  StackInquiry stacks_{tree_, node_, session_};
  RunWatcher watch_{{session_, journal_.folder(), tree_, node_, windows_, stacks_, supervisor_}};
  Deadline next_clock_round_{0s};

  bool started_ = false;
  bool own_end_reported_ = false;
  // The members of this agent's subtree are its own node and the subtree of each child.
  size_t members_ended_ = 0;
  int held_member_ = 0;  // the member that ended last
  // If the other agents have not answered by this deadline, the last task is released without them.
  std::optional<Deadline> release_by_;
  std::optional<Time> terminated_at_;
  // When, on the common clock, the supervisor went away without a message.
  std::optional<Time> supervisor_lost_at_;
  std::optional<Deadline> grace_ends_;
  std::optional<Deadline> finish_by_;
  // The job has outlived a SIGTERM. SIGKILL may follow, so the reports are written now; but it may
  // also run on for hours, so the collectors go on, and the supervisor builds the reports again.
  bool interim_ = false;
};

}  // namespace gpu_profile
