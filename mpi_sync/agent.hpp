// One node's agent, from the start of a profile to its reports.
#pragma once

#include <csignal>

#include "core/session/line_channel.hpp"
#include "mpi_sync/clock_sync.hpp"
#include "mpi_sync/window_keeper.hpp"
#include "mpi_sync/window_reports.hpp"

namespace gpu_profile {

class Agent {
 public:
  // `terminated` becomes true on SIGTERM, which is how Slurm announces scancel and time limits.
  Agent(Session session, std::optional<int> tasks, const std::atomic<bool>& terminated);

  // Throws if another agent fails. The supervisor then builds the reports.
  void run();

 private:
  void serve_while_waiting(Time nap);
  void measure_clocks_together(Deadline deadline);
  void record_clock(const std::optional<ClockOffset>& measured);

  void watch_job();
  void watch_node();
  void hear_supervisor();
  void hear(int from, const Fields& news);
  void tell_root(const Fields& news);
  void tell_all(const Fields& news);

  void set_origin(Time age, Time wall);
  void adopt_origin(const Fields& news);
  void publish_clock();
  void tell_of_windows();

  void subtree_member_ended(int member);
  void release(int member);
  void begin_finishing(Time patience);
  void check_disk_and_peers(Deadline deadline);
  void note_why_it_ends();
  void finish();

  Session session_;
  const std::atomic<bool>& terminated_;
  NodeJournal journal_;
  NodeServer node_;
  Mesh mesh_;
  ClockSync clocks_{mesh_};
  LineChannel supervisor_;  // only the root's leads anywhere

  std::optional<Time> origin_;  // the launch, on the first node's clock
  WindowKeeper windows_{session_, journal_, node_};
  WindowReports reports_{mesh_, node_, session_, journal_.folder()};
  Deadline next_clock_round_{0s};

  bool started_ = false;
  bool own_end_reported_ = false;
  size_t members_ended_ = 0;           // of this node and its children's subtrees
  int held_member_ = 0;                // the one whose end completed the subtree
  std::optional<Deadline> answer_by_;  // to the news of its subtree's end, or of the other agents at all
  std::optional<Time> terminated_at_;
  std::optional<Time> orphaned_at_;  // on the common clock: the supervisor was gone, with no word
  std::optional<Deadline> termination_;
  std::optional<Deadline> finish_by_;
  // The job has outlived a SIGTERM. SIGKILL may follow, so the reports are written now; but it may
  // also run on for hours, so the collectors go on, and the supervisor builds the reports again.
  bool interim_ = false;
};

}  // namespace gpu_profile
