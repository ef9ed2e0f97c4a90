// Raises an alert when most of the job's processes have slowed, and keeps what changed.
#pragma once

#include "core/watch/alert_book.hpp"

namespace gpu_profile {

class SlowdownAlerts {
 public:
  void follow(const Members& members, Time now, AlertBook& book);

  // How long a window has to be for the slowdown that has begun since the last call, if one has.
  std::optional<Time> take_window_wanted() { return std::exchange(window_wanted_, std::nullopt); }
  void set_window(uint32_t window) { slowdowns_.back().window = window; }

  [[nodiscard]] const std::deque<Slowdown>& slowdowns() const { return slowdowns_; }
  // Those that have slowed by much while the job has not, as ranks that do not communicate can.
  [[nodiscard]] WatchedIds slow_alone(const Members& members) const;

 private:
  struct Open {
    std::optional<AlertBook::Number> alert;  // nothing for a server that has become idle
    Time since;
  };

  std::vector<Open> open_;  // as PaceJudge::spells
  std::deque<Slowdown> slowdowns_;
  std::optional<Time> gathering_since_, window_wanted_;
};

}  // namespace gpu_profile
