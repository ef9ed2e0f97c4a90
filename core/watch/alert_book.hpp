// The alerts of a job. Each is told once when it is raised, and once when it ends.
#pragma once

#include <functional>

#include "core/watch/members.hpp"

namespace gpu_profile {

class AlertBook {
 public:
  using Number = uint64_t;

  Number raise(Alert alert, Time now);
  void end(Number number, std::string text, Time now);
  // Of one that has not ended.
  Alert& at(Number number) { return alerts_.at(number); }

  // Those that have been raised or have ended since the last call, as they were then.
  std::vector<Alert> take_changes() { return std::exchange(changes_, {}); }
  void describe(RunWatch& watch) const;

 private:
  std::map<Number, Alert> alerts_;
  Number last_ = 0;
  std::array<uint64_t, alert_kind_names.size()> raised_{};
  std::vector<Alert> changes_;
};

// The alerts of one kind, each of which is about the processes that have some fault.
class FaultAlerts {
 public:
  // With `is_one_fault`, processes that get the fault later join the alert that there is.
  explicit FaultAlerts(bool is_one_fault) : is_one_fault_(is_one_fault) {}

  // Those that get it at about the same time share an alert, which ends when none of them has it.
  void follow(const WatchedIds& faulty, const Members& members, Time now, AlertBook& book,
              const std::function<Alert(const WatchedIds&)>& describe,
              const std::function<std::string(const WatchedIds&)>& describe_end);

 private:
  bool is_one_fault_;
  std::map<AlertBook::Number, WatchedIds> open_;
  std::optional<Time> gathering_since_;
};

}  // namespace gpu_profile
