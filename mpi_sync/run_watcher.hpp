// An agent's part of the watch. Each follows its own node's pulses and sends news of them up the tree. The
// root raises the alerts, opens a window when steps have slowed, and keeps the watch's files current.
#pragma once

#include <future>

#include "core/session/line_channel.hpp"
#include "core/watch/job_monitor.hpp"
#include "core/watch/node_monitor.hpp"
#include "mpi_sync/stack_inquiry.hpp"
#include "mpi_sync/window_coordinator.hpp"

namespace gpu_profile {

class RunWatcher {
 public:
  // The parts of the agent that it works with.
  struct Parts {
    const Session& session;
    const std::string& folder;
    AgentTree& tree;
    NodeServer& node;
    WindowCoordinator& windows;
    StackInquiry& stacks;
    const LineChannel& supervisor;
  };
  explicit RunWatcher(const Parts& parts);

  // At the root: those of all agents, by their index.
  void set_hosts(std::vector<std::string> hosts) { job_.emplace(settings_, std::move(hosts)); }

  // To be called often. It never blocks.
  void progress();

  // At the root: has the files written soon, as for the report of a window that has closed.
  void publish_soon() { next_publishing_ = Deadline(0s); }
  // At the root: how the run stands.
  [[nodiscard]] RunWatch describe() const;

  // On all agents together, once the collectors have finished, or else `runs_on`. Throws if one does not
  // answer.
  void finish(bool runs_on, Deadline deadline);

 private:
  void gather_news();
  void follow_job(JobMonitor& job, Time now);
  void tell_alerts(JobMonitor& job);
  // Returns why the watch could not be saved, if so.
  static std::string publish(const Session& session, const std::string& folder, const RunWatch& watch);

  Parts parts_;
  const Settings settings_;
  const Time period_;
  NodeMonitor node_;
  WatchNews unsent_;
  Deadline next_news_{0s}, next_sending_{0s};

  std::optional<JobMonitor> job_;
  Deadline next_following_{0s}, next_publishing_{0s};
  std::future<std::string> publishing_;
};

}  // namespace gpu_profile
