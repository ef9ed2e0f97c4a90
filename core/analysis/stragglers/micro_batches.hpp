// Micro-batches of uneven size. The sums over a step may be even, and the ranks still wait for each other
// within it: in a pipeline, or where they meet in every layer.
#pragma once

#include "core/analysis/stragglers/roles.hpp"

namespace gpu_profile {

// A pass is a rank's computing from one collective to the next. Like passes begin and end with the same
// kernels, and have about as many.
struct PassSpread {
  // How far a pass is from like ones in its step, as a part of the rank's computing. What repeats in every
  // step, as the differences between layers do, is left out.
  double spread = 0;

  void serialize(auto& archive) { archive(spread); }
};

class PassSums {
 public:
  explicit PassSums(const StepGrid& grid) : grid_(grid) {}

  void add(const Timeline& piece);
  [[nodiscard]] PassSpread finish() const;

 private:
  struct Timed {
    Time start{0}, compute{0};
  };

  void end_pass();

  const StepGrid& grid_;
  std::map<uint64_t, std::vector<Timed>> by_kind_;
  Timed open_;
  size_t kernels_ = 0;
  Index first_name_ = 0, last_name_ = 0;
};

struct UnevenMicroBatches {
  double spread = 0;  // of the median rank
  Time cost{0};       // the average rank's waiting that the sums over the steps do not explain
};

std::optional<UnevenMicroBatches> find_uneven_micro_batches(const Roles& roles, const Judged& judged);

}  // namespace gpu_profile
