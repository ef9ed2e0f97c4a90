// Sees processes stop making progress, has their stacks taken, and raises the alert if they hang.
#pragma once

#include "core/options/options.hpp"
#include "core/watch/alert_book.hpp"
#include "core/watch/pause_verdict.hpp"

namespace gpu_profile {

class HangAlerts {
 public:
  explicit HangAlerts(const Settings& settings)
      : given_patience_(settings.hang_after), is_server_(asks_for_no_steps(settings.step)) {}

  void follow(const Members& members, Time now, AlertBook& book);

  // Whether a pause has to be judged now. The stacks then go to `judge`.
  bool take_stacks_wanted() { return std::exchange(wants_stacks_, false); }
  void judge(const JobStacks& stacks, const Members& members, Time now);

  // Nothing unless the job, or a part of it, has paused for long enough to be judged.
  [[nodiscard]] std::optional<RunState> state() const { return open_ ? RunState::hung : state_; }

 private:
  struct Open {
    AlertBook::Number alert;
    Time since;
    WatchedIds processes;
    std::optional<Time> moving_since{};
  };

  // The stacks have shown a hang, and the processes have yet to say that it had not ended by then.
  struct Unconfirmed {
    Alert alert;
    Pause pause;
    Time seen;
  };

  [[nodiscard]] Time patience(const Members& members) const;
  [[nodiscard]] std::optional<Pause> find_pause(const Members& members, Time now) const;
  void confirm(Unconfirmed& hang, const Members& members, Time now, AlertBook& book);
  void follow_open(Open& open, const Members& members, Time now, AlertBook& book);

  std::optional<Time> given_patience_;
  bool is_server_;
  Time last_followed_{0}, awake_since_{0};
  Time last_progress_{0}, longest_passed_pause_{0};
  Time next_judgement_{0};
  bool wants_stacks_ = false;
  std::optional<RunState> state_;
  std::optional<Time> explained_pause_;  // since when it lasts, if it was no hang at the last look
  std::optional<Unconfirmed> unconfirmed_;
  std::optional<Open> open_;
};

}  // namespace gpu_profile
