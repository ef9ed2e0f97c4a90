// Follows the pulses of one node's processes, and makes news of them for the first agent.
#pragma once

#include "core/watch/gpu_health.hpp"
#include "core/watch/line_times.hpp"
#include "core/watch/step_filter.hpp"

namespace gpu_profile {

class ProcessMonitor {
 public:
  ProcessMonitor(WatchedId id, const UserCode& user_code) : lines_(user_code) { news_.id = id; }

  void set_identity(std::string identity);
  // The pulse is on the common clock. About one arrival in each `arrival_period` is passed on.
  void add(Pulse pulse, Time arrival_period);
  void end();

  // Nothing if there has been no pulse since the last.
  std::optional<ProcessNews> take_news();
  [[nodiscard]] const LineTimes& lines() const { return lines_; }

 private:
  void add_step(const PulsedStep& step, Time arrival_period);
  void settle_oldest_step();

  ProcessNews news_;
  std::string identity_;
  bool has_news_ = false;
  StepFilter filter_{StepSign::none};
  LineTimes lines_;
  MemoryTrend memory_;
  HardwareCheck hardware_;
  std::deque<PulsedStep> settled_, unsettled_;
  Time compared_since_ = never;
  uint64_t peak_ = 0, uses_ = 0;
  double sum_of_uses_ = 0;
};

class NodeMonitor {
 public:
  NodeMonitor(int node, int nodes, UserCode user_code)
      : node_(node), nodes_(nodes), user_code_(std::move(user_code)) {}

  // `ahead` is this host's monotonic clock minus the common one.
  void add(int pid, const Fields& identity, Pulse pulse, Time ahead);
  void end(int pid);

  WatchNews take_news(Time now);

 private:
  int node_, nodes_;
  UserCode user_code_;
  std::map<int, ProcessMonitor> processes_;  // by pid
  int lead_ = 0;                             // the pid of the one whose steps are sent
  std::map<LineKey, Time> stacks_sent_;
};

}  // namespace gpu_profile
