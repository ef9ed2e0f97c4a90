#include "core/analysis/steps/other_work.hpp"

namespace gpu_profile {
namespace {

// A pause is no part of the other work if it is longer than a step, and this many times the gaps that the
// work has anyway, as from its loader. There may be one such pause at each end.
constexpr int stall_over_usual_gap = 4;
constexpr size_t ends_of_work = 2;
// It is at an end if no more of the work than this lies beyond it, as a barrier's kernel does.
constexpr Percent most_work_beyond_stall{10};

struct GapInWork {
  Interval span;
  Time work_before{0};
};

// Returns the other work's own time. A rank that waits in a collective for another's pause pauses too.
Interval without_stalls(const std::vector<Occurrence>& items, Interval hole, Time step) {
  std::vector<GapInWork> gaps;
  Time busy_until = hole.start, work{0};
  for (auto item = std::partition_point(items.begin(), items.end(),
                                        [&](const Occurrence& one) { return one.span.start < hole.start; });
       item != items.end() && item->span.start < hole.end; ++item) {
    if (item->communicates) continue;
    gaps.push_back({{busy_until, item->span.start}, work});
    busy_until = std::max(busy_until, item->span.end);
    work += item->span.length();
  }
  gaps.push_back({{busy_until, hole.end}, work});
  const size_t longest = std::min(gaps.size(), ends_of_work + 1);
  std::partial_sort(gaps.begin(), gaps.begin() + static_cast<ptrdiff_t>(longest), gaps.end(),
                    [](const GapInWork& a, const GapInWork& b) { return a.span.length() > b.span.length(); });
  const Time least = std::max(step, stall_over_usual_gap * gaps[longest - 1].span.length());
  for (size_t gap = 0; gap < longest && gaps[gap].span.length() > least; ++gap) {
    const auto& [span, before] = gaps[gap];
    if (!exceeds(before, most_work_beyond_stall, work)) {
      hole.start = std::max(hole.start, span.end);
    } else if (!exceeds(work - before, most_work_beyond_stall, work)) {
      hole.end = std::min(hole.end, span.start);
    }
  }
  return hole;
}

}  // namespace

void give_stalls_to_steps(const std::vector<Occurrence>& items, Steps& found) {
  const Time usual = found.median_length();
  std::vector<Step>& steps = found.all;
  std::vector<std::pair<size_t, Interval>> shortened;  // by the step after it
  std::optional<size_t> first_hole;
  for (size_t step = 1; step < steps.size(); ++step) {
    const Interval hole{steps[step - 1].span.end, steps[step].span.start};
    if (hole.length() == Time(0)) continue;
    first_hole = first_hole.value_or(step);
    if (const Interval work = without_stalls(items, hole, usual); work != hole && work.length() > Time(0))
      shortened.emplace_back(step, work);
  }
  // The first evaluation loads and tunes kernels of its own.
  if (shortened.size() == 1 && shortened[0].first == first_hole) return;
  for (const auto& [step, work] : shortened) {
    steps[step - 1].span.end = work.start;
    steps[step].span.start = work.end;
  }
}

void cut_out_other_work(const Steps& of_kernels, Steps& of_ranges) {
  IntervalSet other = of_kernels.other_work();
  const Time last_end = of_kernels.all.back().span.end;
  if (of_kernels.other_until) other = either(other, IntervalSet({{last_end, *of_kernels.other_until}}));
  const Time half_step = std::max(of_ranges.median_length() / 2, 1ns);
  std::vector<Step> steps;
  // What a range has after its other work belongs to the next step.
  std::optional<Time> next_start;
  for (Step step : of_ranges.all) {
    step.span.start = std::exchange(next_start, {}).value_or(step.span.start);
    const Interval whole = step.span;
    if (other.length_within(whole) * 2 >= half_step) {
      const IntervalSet held = both(other, IntervalSet({whole}));
      const Interval hole = held.parts().front().joined_with(held.parts().back());
      if (hole.start - step.span.start >= half_step) {
        step.span.end = hole.start;
        next_start = hole.end;
      } else if (whole.end - hole.end >= half_step) {
        step.span.start = hole.end;
      } else {
        next_start = hole.end;
        continue;
      }
    }
    step.longest_gap = step.longest_gap.within(step.span);
    steps.push_back(step);
  }
  if (steps.empty()) return;
  if (next_start) of_ranges.other_until = std::max(*next_start, of_ranges.other_until.value_or(-never));
  of_ranges.all = std::move(steps);
}

}  // namespace gpu_profile
