#include "core/watch/step_history.hpp"

namespace gpu_profile {
namespace {

// Each is about one point for each pixel of a chart.
constexpr size_t most_recent_steps = 1024, most_older_stretches = 1024;

}  // namespace

void StepHistory::add(const PulsedStep& step) {
  const Time each = step.length / step.count;
  recent_.push_back({step.number, step.count, step.end - step.length, step.length, step.waited, each, each,
                     step.is_traced ? step.count : 0});
  if (recent_.size() <= most_recent_steps) return;
  add_older(recent_.front());
  recent_.pop_front();
  while (older_.size() > most_older_stretches) {
    span_ *= 2;
    for (const StepStretch& stretch : std::exchange(older_, {})) add_older(stretch);
  }
}

void StepHistory::drop_after(uint64_t number) {
  const auto is_later = [&](const StepStretch& stretch) { return stretch.first > number; };
  std::erase_if(older_, is_later);
  std::erase_if(recent_, is_later);
}

void StepHistory::add_older(const StepStretch& stretch) {
  if (older_.empty() || older_.back().length >= span_) return older_.push_back(stretch);
  older_.back().append(stretch);
}

std::vector<StepStretch> StepHistory::stretches() const {
  std::vector<StepStretch> all = older_;
  all.insert(all.end(), recent_.begin(), recent_.end());
  return all;
}

}  // namespace gpu_profile
