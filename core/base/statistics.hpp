// Middles and spreads that a few outliers do not move.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

// The value that `share` of them lie below, rounding down; zero if there are none.
template <class Value>
Value quantile(std::vector<Value> values, double share) {
  if (values.empty()) return Value{};
  const auto place = values.begin() + static_cast<ptrdiff_t>(static_cast<double>(values.size() - 1) * share);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

// How many of `count` values it takes to have `share` of them, and one at least.
inline size_t place_of_percentile(size_t count, double share) {
  constexpr double rounding = 1e-9;
  return std::max<size_t>(static_cast<size_t>(std::ceil(static_cast<double>(count) * share - rounding)), 1);
}

// The least value that `share` of them do not exceed, so that a high percentile of a few is their largest.
template <class Value>
Value percentile(std::vector<Value> values, double share) {
  if (values.empty()) return Value{};
  const auto place = values.begin() + static_cast<ptrdiff_t>(place_of_percentile(values.size(), share) - 1);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

// The lower of the middle two where their number is even.
template <class Value>
Value median(std::vector<Value> values) {
  return quantile(std::move(values), 0.5);
}

template <class Value>
Value percentile_99(std::vector<Value> values) {
  return percentile(std::move(values), 0.99);
}

inline Time scaled(Time time, double factor) {
  return Time(std::llround(static_cast<double>(time.count()) * factor));
}

// 0 if `whole` is.
inline double ratio(Time part, Time whole) {
  return whole == Time(0) ? 0 : static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

// A threshold that is a share of something.
struct Percent {
  double value;
};

// Whether `part` is at least that share of `whole`.
template <class Amount>
bool reaches(Amount part, Percent share, Amount whole) {
  if constexpr (std::is_same_v<Amount, Time>) {
    return reaches(part.count(), share, whole.count());
  } else {
    return static_cast<double>(part) * 100 >= static_cast<double>(whole) * share.value;
  }
}

// Whether `part` is more than that share of `whole`.
template <class Amount>
bool exceeds(Amount part, Percent share, Amount whole) {
  if constexpr (std::is_same_v<Amount, Time>) {
    return exceeds(part.count(), share, whole.count());
  } else {
    return static_cast<double>(part) * 100 > static_cast<double>(whole) * share.value;
  }
}

inline Time divided(Time time, size_t count) {
  return time / static_cast<int64_t>(std::max<size_t>(count, 1));
}

// What would be the standard deviation if they were normal, from the median distance to their median.
inline Time robust_deviation(std::vector<Time> times) {
  const Time middle = median(times);
  for (Time& time : times) time = std::chrono::abs(time - middle);
  return scaled(median(std::move(times)), 1.4826);
}

// The first entry of a map, which is not empty, whose value weighs the most.
template <class Map, class Weight = std::identity>
typename Map::value_type largest_entry(const Map& entries, const Weight& weight = {}) {
  return *std::max_element(entries.begin(), entries.end(),
                           [&](const auto& a, const auto& b) { return weight(a.second) < weight(b.second); });
}

}  // namespace gpu_profile
