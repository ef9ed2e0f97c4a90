// The calls of a range that may be the step, with the GPU work that was launched in and between them.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

class StepCalls {
 public:
  // `calls` are by start. One that begins inside another is left out, unless the other missed its pop.
  StepCalls(const Timeline& timeline, const std::vector<Slice>& calls);

  // Whether a call usually has more work than there is between it and the next.
  [[nodiscard]] bool hold_most_work() const { return usual_inside_ > usual_after_; }

  // Nothing if the window has no whole one.
  [[nodiscard]] std::optional<Steps> steps(StepEvidence evidence, const std::string& name) const;

 private:
  struct Call {
    Interval span;
    bool ended = true;
    size_t inside = 0, after = 0;  // kernels and copies
  };

  void add_successive(const std::vector<Slice>& calls);
  [[nodiscard]] bool is_followed_by_other_work(const Call& call) const;
  [[nodiscard]] std::vector<Time> launch_edges(bool holds_step) const;

  const Timeline& timeline_;
  std::vector<Call> calls_;
  size_t usual_inside_ = 0, usual_after_ = 0;
  bool was_left_open_ = false, has_uneven_calls_ = false;
};

}  // namespace gpu_profile
