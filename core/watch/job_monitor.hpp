// The watch of the whole job, which the first agent keeps. It does no I/O, and reads no clock.
#pragma once

#include "core/watch/culprit.hpp"
#include "core/watch/hang_alerts.hpp"
#include "core/watch/lateness.hpp"
#include "core/watch/slowdown_alerts.hpp"
#include "core/watch/step_history.hpp"

namespace gpu_profile {

class JobMonitor {
 public:
  // The hosts are those of the agents, by their index.
  JobMonitor(const Settings& settings, std::vector<std::string> hosts)
      : members_(std::move(hosts), settings.user_code), hangs_(settings) {}

  void add(WatchNews news, Time now);
  // Raises and ends alerts. To be called about once in each news_period.
  void follow(Time now);
  // The job has ended, and no more news will come.
  void end(Time now);

  bool take_stacks_wanted() { return hangs_.take_stacks_wanted(); }
  void add_stacks(const JobStacks& stacks, Time now) { hangs_.judge(stacks, members_, now); }

  std::optional<Time> take_window_wanted() { return slowdowns_.take_window_wanted(); }
  void set_window(uint32_t window) { slowdowns_.set_window(window); }

  std::vector<Alert> take_alerts() { return alerts_.take_changes(); }
  // The ends of the job's steps since the last call.
  std::vector<PulsedStep> take_steps() { return std::exchange(new_steps_, {}); }

  [[nodiscard]] RunWatch describe(Time now) const;

 private:
  void add_steps(const ProcessNews& news);
  void follow_faults(Time now);
  [[nodiscard]] RunState state(const RunWatch& watch) const;

  Members members_;
  AlertBook alerts_;
  HangAlerts hangs_;
  SlowdownAlerts slowdowns_;
  LateEntries lateness_;
  StallLedger stalls_;
  FaultAlerts stragglers_{false}, leaks_{true}, slowed_gpus_{false}, damaged_gpus_{false};

  // The process whose steps are the job's.
  std::optional<WatchedId> lead_;
  StepSign sign_ = StepSign::none;
  decltype(Vitals::numbering) numbering_ = 0;
  std::string step_name_;
  StepHistory history_;
  uint64_t steps_ = 0, steps_before_lead_ = 0;
  Time last_step_end_{0};
  std::vector<PulsedStep> new_steps_;
  bool has_ended_ = false;
};

}  // namespace gpu_profile
