#include "core/analysis/replay/sample.hpp"

#include <numeric>

namespace gpu_profile {
namespace {

// Beyond this many thirds of the sample's work, runs of kernels are merged, which bounds the memory.
constexpr uint64_t most_unmerged_thirds = 10;
// However large the job is, the sample has this many stretches of so many steps, each after one that leads
// up.
constexpr size_t usual_stretches = 3, least_steps_in_stretch = 2;
// Where the sample has room for only this many steps, one stretch less keeps the replay a small part of the
// report.
constexpr uint64_t huge_steps_in_sample = 3;
// And of the stalls, between these numbers.
constexpr size_t least_sampled_stalls = 4, most_sampled_stalls = 32;

// A stall is the likelier to be chosen the longer it is, and then stands for the fewer.
void weigh_stalls(Stretch& steps, Time usual, size_t wanted) {
  std::vector<ReplayedStep*> stalls;
  for (ReplayedStep& step : steps) {
    if (step.stalls) stalls.push_back(&step);
  }
  std::stable_sort(stalls.begin(), stalls.end(),
                   [](auto* a, auto* b) { return a->span.length() > b->span.length(); });
  const auto excess = [&](const ReplayedStep* step) { return std::max(step->span.length() - usual, 1ns); };
  Time left{0};
  for (const ReplayedStep* step : stalls) left += excess(step);
  auto next = stalls.begin();
  for (; next != stalls.end() && wanted > 0 && excess(*next) >= divided(left, wanted); ++next, --wanted) {
    (*next)->weight = 1;
    left -= excess(*next);
  }
  const Time stride = divided(left, wanted);
  for (Time until = stride / 2; next != stalls.end(); ++next) {
    until -= excess(*next);
    if (until >= Time(0)) continue;
    (*next)->weight = ratio(stride, excess(*next));
    until += stride;
  }
}

// The first stretch is at the start, where a job that drifts is still fast. The others are spread evenly.
void weigh_ordinary_steps(Stretch& steps, size_t ordinary_stretches, size_t each) {
  std::vector<ReplayedStep*> ordinary;
  auto left = static_cast<double>(steps.size());
  for (ReplayedStep& step : steps) {
    if (!step.stalls) ordinary.push_back(&step);
    left -= step.weight;
  }
  // The first and the last step are those in which the ranks start and end.
  const size_t spared = ordinary.size() >= ordinary_stretches * each + 2 ? 1 : 0;
  each = std::min(each, ordinary.size());
  for (size_t stretch = 0; stretch < ordinary_stretches; ++stretch) {
    const size_t first = spared + stretch * (ordinary.size() - 2 * spared - each) / (ordinary_stretches - 1);
    for (size_t step = first; step < first + each; ++step)
      ordinary[step]->weight += std::max(left, 1.0) / static_cast<double>(ordinary_stretches * each);
  }
}

void mark_typical_step(Stretch& steps, Time usual) {
  const auto oddness = [&](const ReplayedStep& step) {
    return std::tuple(step.weight == 0, &step == steps.data(), std::chrono::abs(step.span.length() - usual));
  };
  std::min_element(steps.begin(), steps.end(), [&](const auto& a, const auto& b) {
    return oddness(a) < oddness(b);
  })->is_typical = true;
}

}  // namespace

Stretch steady_steps_of(const Program& program) {
  if (!program.steps || program.grid.steady.parts().empty()) return {};
  const StepStatistics& statistics = *program.steps;
  const std::vector<Interval>& parts = program.grid.steady.parts();
  Stretch steps;
  auto part = parts.begin();
  for (Time start = -never; const Time length : statistics.lengths) {
    while (part + 1 != parts.end() && part->end <= start) ++part;
    start = std::max(start, part->start);
    steps.push_back({{start, start + length}, statistics.warm_up + steps.size()});
    start += length;
  }
  for (const SlowStep& stall : statistics.stalls) steps[stall.step - statistics.warm_up].stalls = true;
  return steps;
}

StepSample choose_steps(const Program& program, uint64_t work, uint64_t work_in_sample) {
  Stretch steps = steady_steps_of(program);
  if (!program.steps || steps.empty()) return {};
  const uint64_t work_of_step = work / program.steps->count + 1;
  const size_t affordable = work_in_sample / work_of_step;
  const size_t ordinary_stretches =
      usual_stretches - (work_of_step >= work_in_sample / huge_steps_in_sample ? 1 : 0);
  StepSample sample;
  sample.is_whole = steps.size() <= std::max(affordable, ordinary_stretches * (least_steps_in_stretch + 1));
  if (sample.is_whole) {
    for (ReplayedStep& step : steps) step.weight = 1;
  } else {
    weigh_stalls(steps, program.steps->median,
                 std::clamp(affordable / 8, least_sampled_stalls, most_sampled_stalls));
    weigh_ordinary_steps(steps, ordinary_stretches,
                         std::max(affordable / (ordinary_stretches + 1), least_steps_in_stretch));
  }
  mark_typical_step(steps, program.steps->median);

  size_t count = 0;
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const bool leads_up =
        step + 1 != steps.end() && step[1].weight > 0 && step[1].span.start == step->span.end;
    if (step->weight == 0 && !leads_up) continue;
    if (sample.stretches.empty() || sample.stretches.back().back().span.end != step->span.start)
      sample.stretches.emplace_back();
    sample.stretches.back().push_back(*step);
    ++count;
  }
  sample.kernels_in_run = count * work_of_step / (work_in_sample * most_unmerged_thirds / 3) + 1;
  return sample;
}

}  // namespace gpu_profile
