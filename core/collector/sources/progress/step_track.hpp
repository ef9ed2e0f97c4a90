// The steps that one sign would give, of which the latest are kept.
#pragma once

#include <deque>

#include "core/collector/sources/progress/step_event.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile {

class StepTrack {
 public:
  // Enough for the steps that pass before a sign is recognised, or in one round. Older ones count as a sum.
  static constexpr size_t most_kept = 1024;

  StepTrack(StepSign its_sign, std::string_view its_name, const StepMark& start)
      : sign(its_sign), name(its_name), start_(start) {}

  void add(StepMark end) {
    end.at = std::max(end.at, last().at);
    if (steps_++ == 0) first_end_ = end.at;
    ends_.push_back(end);
    if (ends_.size() > most_kept) ends_.pop_front();
  }

  [[nodiscard]] uint64_t steps() const { return steps_; }
  [[nodiscard]] uint64_t oldest_kept() const { return steps_ - ends_.size() + 1; }
  // Step 0 ends where the first begins. One that is no longer kept has the end of the oldest that is.
  [[nodiscard]] const StepMark& end_of(uint64_t step) const {
    return step == 0 || ends_.empty() ? start_
                                      : ends_[std::clamp(step, oldest_kept(), steps_) - oldest_kept()];
  }
  [[nodiscard]] const StepMark& last() const { return end_of(steps_); }
  [[nodiscard]] Time first_end() const { return first_end_; }
  [[nodiscard]] Time span() const { return last().at - first_end_; }
  // Tells tracks apart, also where one has taken another's place.
  [[nodiscard]] uint64_t serial() const { return serial_; }

  StepSign sign;
  std::string name;

 private:
  static inline uint64_t last_serial = 0;

  uint64_t serial_ = ++last_serial;
  StepMark start_;
  Time first_end_{0};
  uint64_t steps_ = 0;
  std::deque<StepMark> ends_;
};

}  // namespace gpu_profile
