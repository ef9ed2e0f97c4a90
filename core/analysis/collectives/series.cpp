#include "core/analysis/collectives/series.hpp"

#include "core/analysis/collectives/collectives.hpp"

namespace gpu_profile {
namespace {

// Enough for groups that run alike to drift apart, and under a kilobyte.
constexpr int64_t sampled_kernels = 48;

SeriesSample::Run run_from(int64_t first, const KernelSeries& series, const Collectives& collectives) {
  SeriesSample::Run run{first, {}};
  for (int64_t place = first; place < std::min(first + sampled_kernels, std::ssize(series.kernels)); ++place)
    run.spans.push_back(collectives.all[series.kernels[static_cast<size_t>(place)].collective].span);
  return run;
}

SeriesSample::Run run_around(int64_t middle, const KernelSeries& series, const Collectives& collectives) {
  const int64_t last_start = std::max<int64_t>(std::ssize(series.kernels) - sampled_kernels, 0);
  return run_from(std::clamp<int64_t>(middle - sampled_kernels / 2, 0, last_start), series, collectives);
}

Interval ends_of_series(const KernelSeries& series, const Collectives& collectives) {
  return {collectives.all[series.kernels.front().collective].span.end,
          collectives.all[series.kernels.back().collective].span.end};
}

}  // namespace

void CommonStretch::add(const CommonStretch& other) {
  *this = {ends.within(other.ends), std::max(first_step, other.first_step),
           std::min(last_step, other.last_step)};
}

void add_stretches(const Collectives& collectives, CommonStretches& stretches) {
  for (const KernelSeries& series : collectives.series) {
    stretches[series.kind].add(
        {ends_of_series(series, collectives), series.kernels.front().step, series.kernels.back().step});
  }
}

SeriesSample sample_of_series(const KernelSeries& series, const SeriesOwner& owner,
                              const CommonStretch& common, bool measured_clocks) {
  const Collectives& collectives = *owner.collectives;
  const ProcessInfo& process = *owner.process;
  // An imported trace that names no host has been given one of its own.
  const bool knows_host = !process.imported || process.host != "rank-" + std::to_string(number(owner.rank));
  const uint64_t host = recording::checksum(knows_host ? process.host : "?");
  SeriesSample sample;
  sample.scope = hash_of({series.kind, owner.program, series.stays_on_node ? host : 0});
  sample.host = knows_host || series.stays_on_node ? host : 0;
  sample.rank = number(owner.rank);
  sample.device = series.device;
  sample.has_steps = series.has_steps;
  sample.count = std::ssize(series.kernels);
  sample.ends = ends_of_series(series, collectives);

  const Time middle = common.ends.start + common.ends.length() / 2;
  const auto later = std::ranges::find_if(series.kernels, [&](const KernelSeries::Kernel& kernel) {
    return collectives.all[kernel.collective].span.end >= middle;
  });
  sample.by_time = run_around(later - series.kernels.begin(), series, collectives);
  if (measured_clocks) return sample;

  // The first common step may be cut short on some rank.
  const int64_t step = std::min(common.first_step + 1, common.last_step);
  const auto first = std::ranges::find(series.kernels, step, &KernelSeries::Kernel::step);
  if (series.has_steps && common.first_step <= common.last_step && first != series.kernels.end()) {
    sample.by_order = run_from(first - series.kernels.begin(), series, collectives);
    sample.order = 0;
  } else {
    sample.by_order = run_around(sample.count / 2, series, collectives);
    sample.order = series.kernels.size();
  }
  return sample;
}

void place_series(const KernelSeries& series, const SeriesPlace& place, Index process, bool measured_clocks,
                  Collectives& collectives) {
  if (place.group == 0) return;
  std::map<int64_t, std::pair<uint64_t, uint64_t>> steps;  // how many kernels each has, and has had
  for (const KernelSeries::Kernel& kernel : series.kernels) ++steps[kernel.step].first;
  const int64_t origin_step = place.by_steps ? series.kernels.at(static_cast<size_t>(place.origin)).step : 0;
  for (int64_t index = 0; const KernelSeries::Kernel& kernel : series.kernels) {
    auto& [count, seen] = steps[kernel.step];
    // With no clocks to check it by, a step's order is trusted only among ranks that have equally many.
    const uint64_t key =
        place.by_steps
            ? hash_of({place.group, static_cast<uint64_t>(kernel.step - origin_step), count, seen++})
            : hash_of({place.group, static_cast<uint64_t>(index - place.origin)});
    ++index;
    Collective& collective = collectives.all[kernel.collective];
    if (collective.communicator == 0) collective.communicator = place.communicator;
    collectives.arrivals.push_back({key, collective.span, process, kernel.collective, 0,
                                    measured_clocks ? Pairing::by_order : Pairing::by_duration,
                                    kernel.finished});
  }
}

}  // namespace gpu_profile
