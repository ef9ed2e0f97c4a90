#include "core/analysis/difference/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpu_profile {
namespace {

// Of the shorter series. With five on each side, a change is seen even if one stretch lacks it, and they are
// still long enough to hold a stall that comes every few steps.
constexpr size_t stretches_of_shorter = 5;
// Of the longer one. That keeps the ways to deal them out near a million.
constexpr size_t most_stretches = 40;
// Noise alone passes for a change in one of 40 comparisons in each direction, which is the usual 5%.
constexpr uint64_t deals_for_each_false_alarm = 40;

// Spread evenly, and with gaps between them if they would otherwise be longer than `longest`.
std::vector<double> measure_stretches(const std::vector<Time>& lengths, size_t count, size_t longest,
                                      StepMeasure measure) {
  std::vector<double> values;
  for (size_t stretch = 0; stretch < count; ++stretch) {
    const size_t start = stretch * lengths.size() / count;
    const size_t size = std::min((stretch + 1) * lengths.size() / count - start, longest);
    const auto steps = std::span(lengths).subspan(start, size);
    values.push_back(static_cast<double>(measure({steps.begin(), steps.end()}).count()));
  }
  return values;
}

double spread_of_stretches(const std::vector<double>& values) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return *most - *least;
}

struct Deals {
  uint64_t all = 0, as_large = 0;

  // Counts the ways to take `count` of the values, and those of them whose sum is at least `least`.
  void add(std::span<const double> values, size_t count, double least) {
    if (count == 0) {
      ++all;
      as_large += least <= 0 ? 1 : 0;
      return;
    }
    for (size_t first = 0; first + count <= values.size(); ++first)
      add(values.subspan(first + 1), count - 1, least - values[first]);
  }
};

}  // namespace

Noise noise_between(const std::vector<Time>& before, const std::vector<Time>& after, StepMeasure measure) {
  const bool before_is_shorter = before.size() <= after.size();
  const std::vector<Time>& shorter = before_is_shorter ? before : after;
  const std::vector<Time>& longer = before_is_shorter ? after : before;
  if (shorter.empty()) return Noise::too_few_steps;
  const size_t count = std::min(shorter.size(), stretches_of_shorter);
  const size_t longest = (shorter.size() + count - 1) / count;
  const size_t longer_count =
      std::min((count * longer.size() + shorter.size() / 2) / shorter.size(), most_stretches);

  std::vector<double> values = measure_stretches(shorter, count, longest, measure);
  const std::vector<double> others = measure_stretches(longer, longer_count, longest + 1, measure);
  const double calmer_spread = std::min(spread_of_stretches(values), spread_of_stretches(others));
  values.insert(values.end(), others.begin(), others.end());
  // Only a difference in the direction of the whole series counts.
  const Time change = measure(shorter) - measure(longer);
  for (double& value : values) value = change < Time(0) ? -value : value;
  Deals deals;
  deals.add(values, count,
            std::accumulate(values.begin(), values.begin() + static_cast<ptrdiff_t>(count), 0.0));
  if (deals.all < deals_for_each_false_alarm) return Noise::too_few_steps;
  if (change != Time(0) && deals.as_large * deals_for_each_false_alarm <= deals.all) return Noise::beyond;
  return std::abs(static_cast<double>(change.count())) <= calmer_spread ? Noise::within
                                                                        : Noise::rests_on_few_steps;
}

}  // namespace gpu_profile
