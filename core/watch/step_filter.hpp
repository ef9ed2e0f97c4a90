// Makes a process's steps comparable with each other: it evens out those that the host issues ahead of its
// GPU, leaves out those that do other work, and takes out what tracing adds.
#pragma once

#include "core/watch/pace_judge.hpp"

namespace gpu_profile {

class StepFilter {
 public:
  explicit StepFilter(StepSign sign) : sign_(sign) {}

  void add(const PulsedStep& step, const Vitals& vitals);

  [[nodiscard]] const PaceJudge& judge() const { return judge_; }
  // Of the latest steps as they are, with the cost of any tracing.
  [[nodiscard]] std::optional<Pace> latest() const;
  // See RunWatch::left_by_tracing.
  [[nodiscard]] std::optional<double> left_by_tracing() const;
  // The longest that the GPU may need for what the host has queued. Nothing if that cannot be told.
  [[nodiscard]] std::optional<Time> backlog() const;

 private:
  enum Mode : uint8_t { untraced, traced, after_tracing, mode_count };

  void add_paced(TimedStep step, bool is_traced);
  bool is_other_work(const TimedStep& step);
  void learn_cost(Mode mode, const Pace& pace);
  [[nodiscard]] double most_cost(Mode mode, Time before, double launches) const;

  StepSign sign_;
  PaceJudge judge_;
  std::deque<Pace> latest_;

  // The steps since the host last waited for its GPU.
  PulsedStep ahead_{.count = 0};
  uint64_t most_steps_ahead_ = 0;
  Time longest_wait_{0};
  bool are_launches_plain_ = true;  // all are seen, and none is of a graph

  std::optional<Time> other_work_since_;
  Mode mode_ = untraced;
  uint64_t steps_in_mode_ = 0;
  std::array<std::optional<double>, mode_count> costs_;
  std::array<std::vector<Pace>, mode_count> learning_;
};

}  // namespace gpu_profile
