// Steps from the program's own ranges. Each function returns nothing if no range fits, or has a whole step.
#pragma once

#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

std::optional<Steps> steps_of_glob(const Timeline& timeline, const RangeTree& tree, const std::string& glob);

class StepRanges {
 public:
  StepRanges(const Timeline& timeline, const RangeTree& tree);

  // The outermost whose name says so, and which holds most of the work from one of its calls to the next.
  [[nodiscard]] std::optional<Steps> named_like_step() const;
  // The one with the most work among those that are called about that often.
  [[nodiscard]] std::optional<Steps> repeating(size_t periods) const;
  // The outermost that is called again and again, and holds most of the work.
  [[nodiscard]] std::optional<Steps> holding_most_work() const;

 private:
  struct Use {
    size_t calls = 0;
    double share = 0;  // of all the work, by count
  };

  [[nodiscard]] std::optional<Steps> steps_of_best(const std::function<bool(const Use&)>& fits) const;
  [[nodiscard]] std::vector<Slice> calls_of(Index node) const;

  const Timeline& timeline_;
  const RangeTree& tree_;
  std::vector<Use> uses_;  // by node
};

}  // namespace gpu_profile
