#include "core/analysis/stragglers/lag.hpp"

#include <numeric>

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A lasting lag is at least this part of a cell. With fewer cells than this there is nothing to measure the
// noise by, and it has to be larger.
constexpr double least_lasting_lag = 0.025, least_lag_in_few_cells = 0.1;
constexpr size_t few_cells = 5;
// Any less is the jitter of launches, however short the steps are.
constexpr Time shortest_lasting_lag = 50us, shortest_spike = 100us;
// The median lag has to be this many of its standard errors above zero, since every rank of a large job is
// tested.
constexpr double standard_errors = 4;
// The noise is taken from a low quantile of the lags' sizes, which spikes in a minority of the cells leave
// alone. Thirteen times that is five standard deviations of normal noise.
constexpr double noise_quantile = 0.3, spike_over_noise = 13;
// As parts of a cell: a smaller spike is not worth naming, and a larger one is, even if it is noise.
constexpr double least_spike = 0.03, sure_spike = 0.1;

// The median of `sorted` without one value that equals `own`.
Time median_of_others(const std::vector<Time>& sorted, Time own) {
  const auto at = [&](size_t place) { return own > sorted[place] ? sorted[place] : sorted[place + 1]; };
  const size_t others = sorted.size() - 1;
  return (at((others - 1) / 2) + at(others / 2)) / 2;
}

Time cell_length(const StepGrid& grid) {
  return divided(grid.compared_time(), grid.end_compared - grid.first_compared);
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
                                      std::optional<size_t> fast_rank) {
  std::vector<Comparison> comparisons(group.size());
  std::vector<Time> sorted(group.size());
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) {
    for (size_t rank = 0; rank < group.size(); ++rank)
      sorted[rank] = comparisons[rank].own.emplace_back(measure(group[rank]->cells[cell]));
    std::sort(sorted.begin(), sorted.end());
    for (Comparison& rank : comparisons)
      rank.others.push_back(fast_rank ? comparisons[*fast_rank].own.back()
                                      : median_of_others(sorted, rank.own.back()));
  }
  return comparisons;
}

Time pooled_noise(const std::vector<Comparison>& comparisons) {
  std::vector<Time> deviations;
  for (const Comparison& rank : comparisons) deviations.push_back(robust_deviation(rank.lag()));
  return median(std::move(deviations));
}

bool has_few_cells(const StepGrid& grid) {
  return grid.end_compared - grid.first_compared < few_cells;
}

bool is_lasting(const std::vector<Time>& lag, Time noise_of_group, const StepGrid& grid) {
  const Time least = std::max<Time>(
      scaled(cell_length(grid), has_few_cells(grid) ? least_lag_in_few_cells : least_lasting_lag),
      shortest_lasting_lag);
  const Time usual = median(lag);
  const Time noise = std::max(robust_deviation(lag), noise_of_group);
  return usual >= least && usual >= scaled(noise, standard_errors / std::sqrt(lag.size()));
}

Time spike_threshold(const std::vector<Comparison>& comparisons, const StepGrid& grid) {
  std::vector<Time> distances;
  for (const Comparison& rank : comparisons) {
    for (const Time lag : rank.lag()) distances.push_back(std::chrono::abs(lag));
  }
  const Time noise = scaled(quantile(std::move(distances), noise_quantile), spike_over_noise);
  return std::max(shortest_spike, std::clamp(noise, scaled(cell_length(grid), least_spike),
                                             scaled(cell_length(grid), sure_spike)));
}

}  // namespace gpu_profile
