#include "core/analysis/steps/step_statistics.hpp"

#include <numeric>

namespace gpu_profile {
namespace {

// A step is slow if it is longer than the median by both of these, so that neither a very even job nor a
// noisy one has many outliers.
constexpr int slow_step_divisor = 4;  // a quarter of the median
constexpr int slow_step_deviations = 5;
// More slow steps at the start than these are a fault to look into, and no warm-up.
constexpr size_t longest_warm_up = 5;
// Libraries also set things up in the second or third step, after a quick first one. A slow step is taken for
// that if it is in this first part of the run.
constexpr size_t steps_per_late_warm_up = 8;
// If at least this last part of the steps is slow, the program has become slower, and does not stall.
constexpr size_t steps_per_lasting_slowdown = 8, least_steps_of_slowdown = 5;
// If this many of the later steps are slow too, a slow step among the first is only one of those.
constexpr Percent slow_steps_of_pattern{15};
// A step with this much of the usual threads has a larger batch.
constexpr Percent threads_of_larger_step{102};
// The report lists this many, and counts the rest.
constexpr size_t most_outliers = 10;

size_t warm_up_steps(const std::vector<Time>& lengths, bool are_ranges, Time slow) {
  const size_t most = std::min(lengths.size() / 2, longest_warm_up);
  // The first step may lack the host's work before its first kernel or its range, which every other step has.
  const Time usual = median(lengths);
  const bool is_cut =
      lengths.size() > 2 && (lengths[0] < usual - (slow - usual) / 2 ||
                             (!are_ranges && lengths.size() > steps_per_late_warm_up &&
                              lengths[0] < *std::min_element(lengths.begin() + 1, lengths.end())));
  const auto later =
      static_cast<size_t>(std::count_if(lengths.begin() + static_cast<ptrdiff_t>(most), lengths.end(),
                                        [&](Time length) { return length > slow; }));
  const size_t late_until =
      reaches(later, slow_steps_of_pattern, lengths.size()) ? 0 : lengths.size() / steps_per_late_warm_up;
  size_t warm_up = is_cut ? 1 : 0;
  for (size_t step = 0; step < most; ++step) {
    if (lengths[step] > slow && (step <= warm_up || step < late_until)) warm_up = step + 1;
  }
  return warm_up;
}

Time slow_beside(const std::vector<Time>& lengths) {
  const Time usual = median(lengths);
  return usual + std::max(usual / slow_step_divisor, slow_step_deviations * robust_deviation(lengths));
}

// After a slowdown that lasts, a step stalls only if it is slow beside the slower ones.
Time stalls_from(const std::vector<Time>& lengths, Time slow) {
  const std::vector<Time> last(
      std::find_if(lengths.rbegin(), lengths.rend(), [&](Time length) { return length <= slow; }).base(),
      lengths.end());
  const bool lasts =
      last.size() >= std::max(least_steps_of_slowdown, lengths.size() / steps_per_lasting_slowdown);
  return lasts ? slow_beside(last) : slow;
}

// Reading a prompt takes longer than a token, and is no stall. Nor is the update of the weights, where a
// range makes each micro-batch a step.
std::vector<SlowStep> stalls_among(const Steps& steps, size_t warm_up, Time slow) {
  std::vector<uint64_t> threads;
  std::vector<Time> updating;
  for (const Step& step : steps.all) {
    threads.push_back(step.threads);
    if (step.updates_weights) updating.push_back(step.span.length());
  }
  const uint64_t usual = median(std::move(threads));
  const Time slow_update = updating.size() > 1 && 2 * updating.size() <= steps.count() + 1
                               ? std::max(slow, slow_beside(updating))
                               : slow;
  std::vector<SlowStep> stalls;
  for (size_t index = warm_up; index < steps.count(); ++index) {
    const Step& step = steps.all[index];
    if (step.span.length() > (step.updates_weights ? slow_update : slow) && !step.is_prefill)
      stalls.push_back(
          {index, usual == 0 || exceeds(step.threads, threads_of_larger_step, usual), step.span});
  }
  return stalls;
}

}  // namespace

StepStatistics step_statistics(const Steps& steps) {
  StepStatistics result;
  std::vector<Time>& lengths = result.lengths = steps.lengths();
  const Time slow = slow_beside(lengths);
  result.evidence = steps.evidence;
  result.is_framework_range = steps.is_framework_range;
  result.range = steps.range;
  result.count = steps.count();
  result.warm_up = warm_up_steps(lengths, steps.evidence >= StepEvidence::range, slow);
  for (size_t step = result.warm_up; step < lengths.size(); ++step) {
    if (lengths[step] > slow) result.outliers.emplace_back(step, lengths[step]);
  }
  std::stable_sort(result.outliers.begin(), result.outliers.end(),
                   [](auto a, auto b) { return a.second > b.second; });
  result.outlier_count = result.outliers.size();
  result.outliers.resize(std::min(result.outlier_count, most_outliers));

  const auto first_steady = lengths.begin() + static_cast<ptrdiff_t>(result.warm_up);
  result.warm_up_time = std::accumulate(lengths.begin(), first_steady, Time(0));
  lengths.erase(lengths.begin(), first_steady);
  result.stalls = stalls_among(steps, result.warm_up, stalls_from(lengths, slow));
  result.mean = divided(std::accumulate(lengths.begin(), lengths.end(), Time(0)), lengths.size());
  result.min = quantile(lengths, 0);
  result.p10 = percentile(lengths, 0.1);
  result.median = median(lengths);
  result.p90 = percentile(lengths, 0.9);
  result.p99 = percentile(lengths, 0.99);
  result.max = quantile(lengths, 1);
  return result;
}

std::vector<IterationKind> iteration_kinds(const Steps& iterations, Interval running) {
  const bool generates =
      std::any_of(iterations.all.begin(), iterations.all.end(), std::mem_fn(&Step::is_prefill));
  std::map<std::string, std::vector<Interval>, std::greater<>> by_kind;
  for (const Step& step : iterations.all) {
    if (step.span.start < running.start) continue;
    const Time waited = step.waits_for_request ? step.longest_gap.length() : Time(0);
    by_kind[step.is_prefill ? "prefill"
            : generates     ? "decode"
                            : "iteration"]
        .push_back({step.span.start + waited, step.span.end});
  }
  std::vector<IterationKind> kinds;
  for (auto& [name, spans] : by_kind) {
    std::vector<Time> lengths;
    for (const Interval& span : spans) lengths.push_back(span.length());
    kinds.push_back({name, lengths.size(), median(lengths), percentile(lengths, 0.9),
                     percentile(lengths, 0.99), std::move(spans)});
  }
  return kinds;
}

}  // namespace gpu_profile
