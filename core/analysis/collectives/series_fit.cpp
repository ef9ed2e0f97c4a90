#include "core/analysis/collectives/series_fit.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// The parts of a collective end within a small part of its transfer, which the shorter part outlasts, and
// within a few trips over the link.
constexpr double spread_of_ends = 0.25;
constexpr Time least_spread_of_ends = 4us;
// The others may be cut by a window, or be a broadcast's.
constexpr Percent fitting_kernels{75};
// Clocks that nobody has measured run apart by no more than this.
constexpr double most_drift = 1e-4;

struct ClockRelation {
  bool is_unknown = false;
  Time error{0};  // otherwise the most by which they differ; that hardly changes during a sample
};

struct RunFit : SeriesFit {
  Time offset{0};  // of the second clock
  Time at{0};      // on the first clock
};

Time slack_between(const Interval& a, const Interval& b) {
  return least_spread_of_ends + scaled(std::min(a.length(), b.length()), spread_of_ends);
}

// `step` is the place in the second run less that in the first.
RunFit fit_of_runs(const SeriesSample::Run& first, const SeriesSample::Run& second, int64_t step,
                   ClockRelation clocks) {
  const int64_t from = std::max<int64_t>(0, -step);
  const int64_t count = std::min(std::ssize(first.spans), std::ssize(second.spans) - step) - from;
  // Any kernel fits any other if the clocks may differ by anything, so the runs then have to be alike.
  const auto [fewer, more] = std::minmax({std::ssize(first.spans), std::ssize(second.spans)});
  if (count <= 0 || count * 2 < (clocks.is_unknown ? more : fewer)) return {};
  const std::span a(first.spans.begin() + from, static_cast<size_t>(count));
  const std::span b(second.spans.begin() + from + step, static_cast<size_t>(count));
  RunFit fit;
  fit.shift = second.first + step - first.first;
  fit.at = a[a.size() / 2].end;
  if (clocks.is_unknown || clocks.error > Time(0)) {
    std::vector<Time> offsets;
    for (size_t index = 0; index < a.size(); ++index) offsets.push_back(b[index].end - a[index].end);
    fit.offset = median(std::move(offsets));
    if (!clocks.is_unknown) fit.offset = std::clamp(fit.offset, -clocks.error, clocks.error);
  }
  int64_t together = 0, overlapping = 0;
  for (size_t index = 0; index < a.size(); ++index) {
    const Interval own = a[index], other{b[index].start - fit.offset, b[index].end - fit.offset};
    const Time error = clocks.is_unknown ? scaled(std::chrono::abs(own.end - fit.at), most_drift) : Time(0);
    const Time miss = std::chrono::abs(own.end - other.end);
    const bool overlaps = std::max(own.start, other.start) <= std::min(own.end, other.end) + error;
    overlapping += overlaps ? 1 : 0;
    together += overlaps && miss <= error + slack_between(own, other) ? 1 : 0;
    fit.miss += miss / count;
  }
  if (reaches(overlapping, fitting_kernels, count)) fit.kind = SeriesFit::Kind::overlaps;
  if (reaches(together, fitting_kernels, count)) fit.kind = SeriesFit::Kind::ends_together;
  return fit;
}

RunFit fit_by_time(const SeriesSample& first, const SeriesSample& second, ClockRelation clocks) {
  const std::vector<Interval>&a = first.by_time.spans, &b = second.by_time.spans;
  const auto nearest = [](const std::vector<Interval>& spans, Time end) {
    return std::ranges::min_element(spans, {},
                                    [&](const Interval& one) { return std::chrono::abs(one.end - end); });
  };
  const Interval both = Interval{a.front().end, a.back().end}.within({b.front().end, b.back().end});
  const auto own = nearest(a, both.start + both.length() / 2);
  const int64_t step = (nearest(b, own->end) - b.begin()) - (own - a.begin());
  RunFit best = fit_of_runs(first.by_time, second.by_time, step, clocks);
  if (clocks.is_unknown) {
    // Wall clocks tell which kernels meet only if they are much closer than the kernels are.
    constexpr int64_t parts_of_period = 4;
    const Time period = (a.back().end - a.front().end) / std::ssize(a);
    return std::chrono::abs(best.offset) * parts_of_period < period ? best : RunFit();
  }
  for (const int64_t other : {step - 1, step + 1}) {
    if (const RunFit fit = fit_of_runs(first.by_time, second.by_time, other, clocks);
        fit.is_better_than(best))
      best = fit;
  }
  return best;
}

// Where nothing checks each meeting, a kernel that is missing from one trace would shift all that follow. Two
// series then begin or end at the same time with different kernels.
bool has_lost_kernels(const SeriesSample& first, const SeriesSample& second, const RunFit& fit) {
  const Time slack =
      std::ranges::min(first.by_time.spans, {}, &Interval::length).length() + least_spread_of_ends;
  const auto coincide = [&](Time own, Time other) {
    return std::chrono::abs(other - fit.offset - own) < slack / 2;
  };
  return (fit.shift != 0 && coincide(first.ends.start, second.ends.start)) ||
         (first.count + fit.shift != second.count && coincide(first.ends.end, second.ends.end));
}

}  // namespace

SeriesFit fit_of_series(const SeriesSample& first, const SeriesSample& second,
                        std::optional<Time> clock_error) {
  const bool share_clock = first.host != 0 && first.host == second.host;
  const ClockRelation clocks{!clock_error && !share_clock,
                             share_clock ? Time(0) : clock_error.value_or(Time(0))};
  RunFit best = fit_by_time(first, second, clocks);
  if (clock_error) return best;
  if (first.order == second.order) {
    const RunFit in_order = fit_of_runs(first.by_order, second.by_order, 0, clocks);
    if (!best.is_better_than(in_order)) best = in_order;
  }
  const bool is_checked = first.has_steps && second.has_steps;
  return is_checked || !has_lost_kernels(first, second, best) ? SeriesFit(best) : SeriesFit();
}

}  // namespace gpu_profile
