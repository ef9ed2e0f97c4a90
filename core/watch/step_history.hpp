// The steps of a whole run in bounded memory: the latest in full, and older ones summarised.
#pragma once

#include <deque>

#include "core/model/watch.hpp"

namespace gpu_profile {

class StepHistory {
 public:
  void add(const PulsedStep& step);
  void drop_after(uint64_t number);

  [[nodiscard]] std::vector<StepStretch> stretches() const;

 private:
  // Each of the older stretches but the last lasts at least `span_`, which doubles as they get too many.
  void add_older(const StepStretch& stretch);

  std::vector<StepStretch> older_;
  std::deque<StepStretch> recent_;
  Time span_ = 1ms;
};

}  // namespace gpu_profile
