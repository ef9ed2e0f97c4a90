// What a job loses in all of its time, by what a window or the watch has seen of it.
#include "core/base/statistics.hpp"
#include "core/survey/digest.hpp"

namespace gpu_profile {
namespace {

// A window of this much of the job lacks only about its first and last moments.
constexpr double whole_job = 0.9;
// A straggler and the slowdown that it causes are dated up to this many steps apart.
constexpr double least_late_steps = 20;

Time times(Time time, double factor) {
  return Time(static_cast<int64_t>(std::clamp(ratio(time, 1ns) * factor, 0.0, ratio(never, 1ns))));
}

// Until a hang that never ended, in which nothing else costs the job anything.
Time end_of_work(const DigestSource& source) {
  Time hung{0};
  for (const DigestSource::Cost& cost : source.costs) {
    if (cost.what.kind == "hang") hung = std::max(hung, cost.what.lost.value_or(Time(0)));
  }
  return std::max(source.known.length - hung, Time(0));
}

bool slowed_in_window(const DigestSource& source) {
  return source.watched &&
         std::any_of(source.watched->slowdowns.begin(), source.watched->slowdowns.end(),
                     [&](const Interval& slow) { return slow.within(source.window).length() > Time(0); });
}

// What a finding of a window that covers only a part of the job costs in all of it.
DigestFinding beyond_window(const DigestSource& source, const DigestSource::Cost& cost) {
  DigestFinding finding = cost.what;
  if (!finding.lost || finding.kind == "hang" || finding.kind == "stall") return finding;
  const uint64_t steps = source.watched ? source.watched->steps : 0;
  // The watch has counted stalls and slowdowns over the whole run, and a slow window is not typical.
  if (steps > 0 && (cost.has_period || finding.kind == "slow-steps" || finding.kind == "drift" ||
                    slowed_in_window(source)))
    return {finding.kind, finding.cause, finding.reason};
  finding.is_estimate = true;
  if (steps > 0 && cost.per_step) {
    finding.lost = times(*cost.per_step, static_cast<double>(steps));
  } else {
    const double repeats =
        ratio(end_of_work(source) - source.start_and_end, source.known.traced - source.start_and_end);
    finding.lost = times(*finding.lost, std::max(repeats, 1.0));
  }
  return finding;
}

// The watch knows only how late the ranks are now, and a slowdown has a loss of its own from when it begins.
DigestFinding loss_to_straggler(const DigestSource& source, const DigestSource::Raised& alert) {
  DigestFinding finding{"straggler"};
  if (!source.watched || !source.watched->step || alert.has_ended) return finding;
  Time late{0};
  for (const int rank : alert.ranks) {
    if (const auto own = source.watched->lateness.find(rank); own != source.watched->lateness.end())
      late = std::max(late, own->second);
  }
  const Interval lasted{alert.since, end_of_work(source)};
  const Time alone = lasted.length() - IntervalSet(source.watched->slowdowns).length_within(lasted);
  if (late == Time(0) || ratio(alone, *source.watched->step) < least_late_steps) return finding;
  finding.lost = times(alone, std::min(ratio(late, *source.watched->step), 1.0));
  finding.is_estimate = true;
  return finding;
}

void add_finding(Digest& digest, const DigestFinding& finding) {
  const auto same =
      std::find_if(digest.findings.begin(), digest.findings.end(), [&](const DigestFinding& one) {
        return one.kind == finding.kind && one.cause == finding.cause && one.reason == finding.reason;
      });
  // A report has far fewer kinds, so only a forged one is cut.
  constexpr size_t most_findings = 64;
  if (same == digest.findings.end()) {
    if (digest.findings.size() < most_findings) digest.findings.push_back(finding);
  } else if (finding.lost) {
    same->lost = same->lost.value_or(Time(0)) + std::min(*finding.lost, digest.length);
    same->is_estimate |= finding.is_estimate;
  }
}

// Several stragglers hold up the same steps, so the costliest stands for all.
void add_straggler_alerts(const DigestSource& source, Digest& digest) {
  std::optional<DigestFinding> worst;
  for (const DigestSource::Raised& alert : source.alerts) {
    if (alert.kind != "straggler") continue;
    const DigestFinding loss = loss_to_straggler(source, alert);
    if (!worst || loss.lost > worst->lost) worst = loss;
  }
  if (worst && std::none_of(digest.findings.begin(), digest.findings.end(),
                            [](const DigestFinding& one) { return one.kind == "straggler"; }))
    add_finding(digest, *worst);
}

}  // namespace

void add_losses(const DigestSource& source, const std::map<size_t, size_t>& gpus_of_program, Digest& digest) {
  const bool is_traced = digest.traced > Time(0) && source.has_gpu_work;
  const bool is_partial = is_traced && ratio(digest.traced, digest.length) < whole_job;
  for (const DigestSource::Cost& cost : source.costs) {
    if (cost.what.kind == "profiler-overhead") continue;
    DigestFinding finding = is_partial ? beyond_window(source, cost) : cost.what;
    if (const auto own = gpus_of_program.find(cost.program); finding.lost && own != gpus_of_program.end()) {
      finding.lost = times(std::min(*finding.lost, digest.length),
                           static_cast<double>(own->second) / static_cast<double>(digest.gpus));
    }
    add_finding(digest, finding);
  }
  // With no window, they are among the report's findings already.
  if (source.watched && digest.traced > Time(0) && (is_partial || !is_traced)) {
    for (const DigestFinding& loss : source.watched->losses) add_finding(digest, loss);
  }
  if (!is_traced) add_straggler_alerts(source, digest);

  using Basis = Digest::Basis;
  const bool watch_tells = (source.watched && source.watched->steps > 0) ||
                           std::any_of(digest.findings.begin(), digest.findings.end(),
                                       [](const DigestFinding& one) { return one.lost.has_value(); });
  const bool is_typical = is_traced && !slowed_in_window(source);
  digest.basis = is_traced && !is_partial ? Basis::traced
                 : is_typical             ? Basis::estimated
                 : watch_tells            ? Basis::watched
                                          : Basis::none;

  // Estimates may overlap, and so may the costs in the reports of the first release.
  double sum = 0;
  for (const DigestFinding& finding : digest.findings)
    sum += ratio(finding.lost.value_or(Time(0)), digest.length);
  for (DigestFinding& finding : digest.findings) {
    if (finding.lost && sum > 1) finding.lost = times(*finding.lost, 1 / sum);
  }
}

}  // namespace gpu_profile
