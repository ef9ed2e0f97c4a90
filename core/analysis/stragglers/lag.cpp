#include "core/analysis/stragglers/lag.hpp"

#include <numeric>

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// The median of `sorted` without one value that equals `own`.
Time median_of_others(const std::vector<Time>& sorted, Time own) {
  const auto at = [&](size_t place) { return own > sorted[place] ? sorted[place] : sorted[place + 1]; };
  const size_t others = sorted.size() - 1;
  return (at((others - 1) / 2) + at(others / 2)) / 2;
}

Time cell_length(const StepGrid& grid) {
  return divided(grid.steady().length(), grid.end_steady - grid.first_steady);
}

}  // namespace

std::vector<Time> Comparison::lag() const {
  std::vector<Time> differences(own.size());
  std::transform(own.begin(), own.end(), others.begin(), differences.begin(), std::minus<>());
  return differences;
}

Time Comparison::total_own() const {
  return std::accumulate(own.begin(), own.end(), Time(0));
}

Time Comparison::total_others() const {
  return std::accumulate(others.begin(), others.end(), Time(0));
}

std::vector<Comparison> compare_cells(const RankGroup& group, const StepGrid& grid,
                                      const std::function<Time(const Cell&)>& measure,
                                      std::optional<size_t> yardstick) {
  std::vector<Comparison> comparisons(group.size());
  std::vector<Time> sorted(group.size());
  for (size_t cell = grid.first_steady; cell < grid.end_steady; ++cell) {
    for (size_t rank = 0; rank < group.size(); ++rank)
      sorted[rank] = comparisons[rank].own.emplace_back(measure(group[rank]->cells[cell]));
    std::sort(sorted.begin(), sorted.end());
    for (Comparison& rank : comparisons)
      rank.others.push_back(yardstick ? comparisons[*yardstick].own.back()
                                      : median_of_others(sorted, rank.own.back()));
  }
  return comparisons;
}

bool is_lasting(const std::vector<Time>& lag, const StepGrid& grid) {
  // With few steps there is nothing to measure the noise by.
  const Time least = std::max<Time>(scaled(cell_length(grid), lag.size() >= 5 ? 0.025 : 0.1), 50us);
  const Time usual = median(lag);
  return usual >= least && usual >= scaled(robust_deviation(lag), 4 / std::sqrt(lag.size()));
}

Time spike_threshold(const std::vector<Comparison>& comparisons, const StepGrid& grid) {
  // The median of the distances from zero, which a rank's lateness in a minority of steps leaves alone.
  std::vector<Time> distances;
  for (const Comparison& rank : comparisons) {
    for (const Time lag : rank.lag()) distances.push_back(std::chrono::abs(lag));
  }
  const Time noise = scaled(quantile(std::move(distances), 0.3), 13);
  // Noise that costs a tenth of a step is worth naming too.
  return std::max(Time(100us),
                  std::clamp(noise, scaled(cell_length(grid), 0.03), scaled(cell_length(grid), 0.1)));
}

}  // namespace gpu_profile
