// Many durations in little room, so that percentiles can be taken over all ranks.
#pragma once

#include <map>
#include <optional>

#include "core/base/clock.hpp"

namespace gpu_profile {

class DurationHistogram {
 public:
  void add(Time duration);
  DurationHistogram& operator+=(const DurationHistogram& added);

  [[nodiscard]] bool empty() const { return bins_.empty(); }
  // As `percentile` in statistics.hpp, to within 1%.
  [[nodiscard]] std::optional<Time> at_share(double share) const;
  void serialize(auto& archive) { archive(bins_); }

 private:
  std::map<int, std::pair<uint64_t, Time>> bins_;  // how many there are in each, and their sum
};

}  // namespace gpu_profile
