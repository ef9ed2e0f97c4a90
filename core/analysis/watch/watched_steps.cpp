#include "core/analysis/watch/watched_steps.hpp"

namespace gpu_profile {
namespace {

// As in a window, up to this many first steps that are much slower than the rest belong to the start-up.
constexpr uint64_t most_watched_warm_up = 5;
constexpr Percent least_of_unusual_step{150};
// How long a step took at first is told by this part of the steps, which has to be enough for a median.
constexpr uint64_t steps_for_each_first_one = 10, least_first_steps = 5;
// No job has more steps in a stretch, and the sums of a forged file stay in range.
constexpr uint64_t most_steps_in_stretch = 1ULL << 40;

// Among the first `steps` steps.
Time percentile_of_stretches(std::span<const StepStretch> stretches, uint64_t steps, double share) {
  std::vector<std::pair<Time, uint64_t>> lengths;
  uint64_t taken = 0;
  for (const StepStretch& stretch : stretches) {
    if (taken == steps) break;
    taken += lengths.emplace_back(typical_step(stretch), std::min(stretch.count, steps - taken)).second;
  }
  std::sort(lengths.begin(), lengths.end());
  uint64_t wanted = place_of_percentile(taken, share);
  for (const auto& [length, count] : lengths) {
    if (count >= wanted) return length;
    wanted -= count;
  }
  return Time(0);
}

}  // namespace

Time typical_step(const StepStretch& stretch) {
  if (stretch.count <= 1) return stretch.length;
  const Time others = divided(stretch.length - stretch.longest, stretch.count - 1);
  return exceeds(stretch.longest, least_of_unusual_step, others) ? others
                                                                 : divided(stretch.length, stretch.count);
}

std::optional<WatchedSteps> watched_steps(const RunWatch& watch) {
  std::vector<StepStretch> all = watch.history;
  std::erase_if(all, [](const StepStretch& one) {
    return one.count == 0 || one.count > most_steps_in_stretch || one.longest < Time(0) ||
           one.length < one.longest;
  });
  if (all.empty()) return std::nullopt;
  WatchedSteps steps;
  const Time usual = percentile_of_stretches(all, UINT64_MAX, 0.5);
  // The first step may hold the start-up, and in a long run it shares its stretch.
  if (StepStretch& first = all[0];
      first.first == 1 && first.count > 1 && exceeds(first.longest, least_of_unusual_step, usual)) {
    steps.warm_up = 1;
    steps.warm_up_time = first.longest;
    first = {2,
             first.count - 1,
             first.start + first.longest,
             first.length - first.longest,
             first.waited,
             first.shortest,
             typical_step(first)};
  }
  std::span<const StepStretch> steady = all;
  for (; steady.size() > 1 && steady[0].count == 1 && steady[0].first <= most_watched_warm_up &&
         exceeds(steady[0].length, least_of_unusual_step, usual);
       steady = steady.subspan(1)) {
    ++steps.warm_up;
    steps.warm_up_time += steady[0].length;
  }
  steps.start = steady[0].start;
  steps.min = never;
  for (const StepStretch& stretch : steady) {
    steps.steady += stretch.count;
    steps.total += stretch.length;
    steps.min = std::min(steps.min, stretch.shortest);
    steps.max = std::max(steps.max, stretch.longest);
  }
  for (const WatchedStalls& stalls : watch.stalls) {
    if (stalls.has_gpu_work && stalls.last_step >= steady[0].first && stalls.lost < steps.total)
      steps.total -= stalls.lost;
  }
  steps.mean = divided(steps.total, steps.steady);
  const auto percentile_of_all = [&](double share) {
    return percentile_of_stretches(steady, steps.steady, share);
  };
  steps.median = percentile_of_all(0.5);
  if (steps.steady == steady.size()) {
    steps.p10 = percentile_of_all(0.1);
    steps.p90 = percentile_of_all(0.9);
    steps.p99 = percentile_of_all(0.99);
  }
  if (const uint64_t first = steps.steady / steps_for_each_first_one; first >= least_first_steps)
    steps.at_first = percentile_of_stretches(steady, first, 0.5);
  return steps;
}

StepStatistics step_evidence(const RunWatch& watch) {
  StepStatistics steps;
  switch (watch.sign) {
    case StepSign::none: break;
    case StepSign::graphs: steps.evidence = StepEvidence::graphs; break;
    case StepSign::collectives: steps.evidence = StepEvidence::collectives; break;
    case StepSign::range: steps.evidence = StepEvidence::range; break;
    case StepSign::optimizer: steps.evidence = StepEvidence::optimizer; break;
    case StepSign::given: steps.evidence = StepEvidence::glob; break;
  }
  if (watch.sign >= StepSign::range) steps.range = watch.step_name;
  steps.is_framework_range = watch.sign == StepSign::optimizer;
  return steps;
}

}  // namespace gpu_profile
