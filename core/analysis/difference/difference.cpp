#include "core/analysis/difference/difference.hpp"

#include "core/analysis/collectives/pass.hpp"
#include "core/analysis/ranges/pass.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// What a sum over all of a profile's ranks is divided by.
size_t divisor_of(const Summary& summary, bool per_step) {
  return summary.ranks.size() * (per_step && summary.steps ? summary.steps->count : 1);
}

using NamedTimes = std::map<std::string, Time>;

struct Side {
  Time whole{0};
  NamedTimes host_ranges, gpu_ranges, collectives, kernels;
};

Side side_of(const Summary& summary, bool per_step) {
  const auto share = [divisor = divisor_of(summary, per_step)](Time sum) { return divided(sum, divisor); };
  Side side;
  for (const RankSummary& rank : summary.ranks)
    side.whole += rank.gpu_time ? rank.gpu_time->span_length() : Time(0);
  side.whole = per_step && summary.steps ? summary.steps->median : share(side.whole);
  for (const auto& [path, range] : summary.totals.get<RangeTotals>().rows) {
    if (path.empty()) continue;
    side.host_ranges[path_text(path)] += share(range.times.cpu);
    side.gpu_ranges[path_text(path)] += share(range.times.gpu);
  }
  for (const auto& [kind, times] : summary.totals.get<CollectiveTotals>().rows)
    side.collectives[kind.name] += share(times.total);
  for (const auto& [name, kernel] : summary.totals.get<KernelTotals>().rows)
    side.kernels[name] += share(kernel.total);
  return side;
}

std::vector<Change> changes_between(const NamedTimes& before, const NamedTimes& after) {
  std::map<std::string, Change> by_name;
  for (const auto& [name, time] : before) by_name[name].before = time;
  for (const auto& [name, time] : after) by_name[name].after = time;
  std::vector<Change> changes;
  for (const auto& [name, change] : by_name) changes.push_back({name, change.before, change.after});
  std::stable_sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) {
    return std::chrono::abs(a.by()) > std::chrono::abs(b.by());
  });
  return changes;
}

}  // namespace

Difference difference_between(const Summary& before, const Summary& after) {
  const bool per_step = before.steps && after.steps;
  const Side a = side_of(before, per_step);
  const Side b = side_of(after, per_step);
  return {per_step,
          {per_step ? "median step" : "span", a.whole, b.whole},
          changes_between(a.host_ranges, b.host_ranges),
          changes_between(a.gpu_ranges, b.gpu_ranges),
          changes_between(a.collectives, b.collectives),
          changes_between(a.kernels, b.kernels)};
}

}  // namespace gpu_profile
