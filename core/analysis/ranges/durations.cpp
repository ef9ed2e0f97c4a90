#include "core/analysis/ranges/durations.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {

void DurationHistogram::add(Time duration) {
  constexpr double bins_per_doubling = 70;
  auto& [count, sum] = bins_[static_cast<int>(
      bins_per_doubling * std::log2(static_cast<double>(std::max(duration, 1ns).count())))];
  ++count;
  sum += duration;
}

DurationHistogram& DurationHistogram::operator+=(const DurationHistogram& added) {
  for (const auto& [bin, theirs] : added.bins_) {
    bins_[bin].first += theirs.first;
    bins_[bin].second += theirs.second;
  }
  return *this;
}

std::optional<Time> DurationHistogram::at_share(double share) const {
  uint64_t all = 0;
  for (const auto& [bin, own] : bins_) all += own.first;
  for (uint64_t below = 0; const auto& [bin, own] : bins_) {
    below += own.first;
    if (below >= place_of_percentile(all, share)) return divided(own.second, own.first);
  }
  return std::nullopt;
}

}  // namespace gpu_profile
