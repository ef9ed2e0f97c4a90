#include "core/report/timeline/plan.hpp"

#include <fmt/core.h>

#include "core/analysis/replay/sample.hpp"
#include "core/base/text.hpp"
#include "core/report/timeline/probes.hpp"

namespace gpu_profile {
namespace {

// A job of up to this many ranks has them all in the timeline.
constexpr size_t most_excerpts = 16;
// So many ranks from all over a larger job show what is usual.
constexpr size_t ranks_for_comparison = 3;
// A finding's rank and its peer get this many times the events of another rank.
constexpr size_t weight_of_evidence = 3;
// A stretch is held with this part of its length added on both sides, so that its edges can be seen.
constexpr int margin_parts = 10;
// A kernel comes with its launch, and with about as many ranges, samples and other calls.
constexpr uint64_t events_per_kernel = 4;

bool has_work(const RankSummary& rank) {
  return rank.gpu_time && rank.gpu_time->span;
}

RankGroup chosen_ranks(const Summary& summary, const std::vector<int>& numbers) {
  RankGroup ranks;
  std::vector<Rank> missing;
  for (const int wanted : numbers) {
    const auto found = std::ranges::find_if(summary.ranks, [&](const RankSummary& rank) {
      return rank.identity.rank == Rank{wanted} && rank.identity.program == summary.longest_program;
    });
    found != summary.ranks.end() && has_work(*found) ? ranks.push_back(&*found)
                                                     : missing.push_back(Rank{wanted});
  }
  if (missing.empty()) return ranks;
  throw std::runtime_error(fmt::format("the window has no GPU work of {}; it has {}", name_ranks(missing),
                                       name_ranks(numbers_of(summary.main_ranks()))));
}

// Those of the findings with their peers, and then the others of a small job or a few of a large one.
std::vector<std::pair<std::string, size_t>> weighed_ranks(const RankGroup& ranks, bool takes_all,
                                                          const std::vector<Probe>& probes) {
  std::vector<std::pair<std::string, size_t>> held;
  const auto add = [&](const std::string& file, size_t weight) {
    if (!file.empty() && std::ranges::none_of(held, [&](const auto& one) { return one.first == file; }))
      held.emplace_back(file, weight);
  };
  for (const Probe& probe : probes) {
    add(probe.file, weight_of_evidence);
    add(probe.peer, weight_of_evidence);
  }
  const size_t samples = takes_all ? ranks.size() : ranks_for_comparison;
  for (size_t sample = 0; sample < samples; ++sample)
    add(ranks[sample * ranks.size() / samples]->process.file, 1);
  return held;
}

Stretch chosen_steps(const Stretch& steps, const std::vector<int>& numbers) {
  if (steps.empty())
    throw std::runtime_error(
        "the program has no steps; choose the page's time with --page-from and --page-to");
  Stretch chosen;
  std::vector<int> known;
  for (const ReplayedStep& step : steps) {
    known.push_back(static_cast<int>(step.number));
    if (std::ranges::binary_search(numbers, known.back())) chosen.push_back(step);
  }
  if (chosen.size() == numbers.size()) return chosen;
  std::vector<int> missing;
  std::ranges::set_difference(numbers, known, std::back_inserter(missing));
  throw std::runtime_error(fmt::format("the page cannot show step {}; it can show {}", format_ranges(missing),
                                       format_ranges(known)));
}

void add_runs_of_steps(const Stretch& steps, ExcerptPlan& plan) {
  for (auto first = steps.begin(), last = first; first != steps.end(); first = ++last) {
    while (last + 1 != steps.end() && last[1].number == last->number + 1) ++last;
    plan.stretches.emplace_back(first == last ? fmt::format("step {}", first->number)
                                              : fmt::format("steps {}-{}", first->number, last->number),
                                Interval{first->span.start, last->span.end});
  }
}

// For a program with no steps: as much of the middle of its longest work as a rank's events allow.
Interval busy_stretch(const Summary& summary, const RankSummary& rank, size_t events) {
  const Interval span = rank.gpu_time->span.value_or(Interval());
  const IntervalSet busy = without(both(summary.grid.steady, IntervalSet({span})), summary.grid.between);
  if (busy.parts().empty()) return span;
  const Interval longest = *std::ranges::max_element(busy.parts(), {}, &Interval::length);
  const double part =
      static_cast<double>(events) / static_cast<double>(events_per_kernel * rank.gpu_time->kernels + 1);
  if (part >= 1) return busy.parts().front().joined_with(busy.parts().back());
  const Time length = std::min(longest.length(), scaled(busy.length(), part));
  const Time start = longest.start + (longest.length() - length) / 2;
  return {start, start + length};
}

// Returns the steps in which the findings may be shown; for a program with none, a stretch that stands for
// one.
Stretch add_stretches(const Summary& summary, const RankSummary& rank, size_t events,
                      const TimelineChoice& choice, ExcerptPlan& plan) {
  plan.has_overview = choice.steps.empty() && !choice.span;
  if (choice.span) {
    const Interval window = summary.window->span, span = choice.span->within(window);
    if (span.length() == Time(0))
      throw std::runtime_error(fmt::format("the page's time is outside the window, which is from {} to {}",
                                           format_time(std::max(window.start, Time(0))),
                                           format_time(window.end)));
    plan.stretches.emplace_back("chosen time", span);
    Stretch inside = known_steps(summary);
    std::erase_if(inside, [&](const ReplayedStep& step) { return step.span.within(span) != step.span; });
    return inside.empty() ? Stretch{{span}} : inside;
  }
  if (!choice.steps.empty()) {
    Stretch steps = chosen_steps(known_steps(summary), choice.steps);
    add_runs_of_steps(steps, plan);
    return steps;
  }
  Stretch steps = steady_steps_of(summary);
  if (steps.empty()) {
    plan.stretches.emplace_back("busy stretch", busy_stretch(summary, rank, events));
    return {{plan.stretches[0].second}};
  }
  const auto length_of = [](const ReplayedStep& step) { return step.span.length(); };
  // The replay's typical step has the critical path.
  ReplayedStep& typical = *std::ranges::min_element(steps, {}, [&](const ReplayedStep& step) {
    return std::pair(step.number != summary.replay.typical_step,
                     std::chrono::abs(length_of(step) - summary.steps->median));
  });
  typical.is_typical = true;
  plan.stretches = {{"typical step", typical.span},
                    {"worst step", std::ranges::max(steps, {}, length_of).span}};
  return steps;
}

}  // namespace

Stretch known_steps(const Program& program) {
  Stretch steps;
  if (program.steps && program.grid.steps_in_cell == 1) {
    for (size_t step = 0; step < std::min(program.steps->warm_up, program.grid.cells()); ++step)
      steps.push_back({program.grid.steps_of_cell(step), step});
  }
  std::ranges::copy(steady_steps_of(program), std::back_inserter(steps));
  return steps;
}

IntervalSet ExcerptPlan::in_detail() const {
  std::vector<Interval> spans;
  const auto add = [&](Interval span) {
    spans.push_back({span.start - span.length() / margin_parts, span.end + span.length() / margin_parts});
  };
  for (const auto& [name, stretch] : stretches) add(stretch);
  for (const Probe& probe : probes) add(probe.within);
  return IntervalSet(std::move(spans));
}

size_t ExcerptPlan::events_of(const std::string& file) const {
  const auto found = std::ranges::find(ranks, file, &decltype(ranks)::value_type::first);
  return found == ranks.end() ? 0 : found->second;
}

ExcerptPlan plan_excerpts(const Summary& summary, size_t events, const TimelineChoice& choice) {
  ExcerptPlan plan;
  RankGroup ranks = choice.ranks.empty() ? summary.main_ranks() : chosen_ranks(summary, choice.ranks);
  std::erase_if(ranks, [](const RankSummary* rank) { return !has_work(*rank); });
  if (!summary.window || ranks.empty()) return plan;
  const bool takes_all = !choice.ranks.empty() || ranks.size() <= most_excerpts;
  const Stretch steps = add_stretches(summary, *ranks[0],
                                      events / (takes_all ? ranks.size() : most_excerpts) / 2, choice, plan);
  plan.probes = probes_of(summary, ranks, steps, plan.has_overview);
  plan.ranks = weighed_ranks(ranks, takes_all, plan.probes);
  for (const RankSummary& rank : summary.ranks) {
    if (choice.ranks.empty() && summary.ranks.size() <= most_excerpts && has_work(rank) &&
        rank.identity.program != summary.longest_program)
      plan.ranks.emplace_back(rank.process.file, 1);
  }
  size_t weights = 0;
  for (const auto& [file, weight] : plan.ranks) weights += weight;
  for (auto& [file, weight] : plan.ranks) weight = weight * events / weights + 1;
  return plan;
}

}  // namespace gpu_profile
