#include "core/analysis/replay/savings.hpp"

#include <fmt/core.h>

#include "core/analysis/replay/run.hpp"

namespace gpu_profile::replay {
namespace {

// A replay that misses the recorded step by more than this lacks something that the job depends on.
constexpr Percent most_miss{5};
// With more of the time in collectives whose other ranks are not known, nothing says who waits for whom.
constexpr Percent most_unmatched{5};
// Faster kernels change the results or the model, and a program that hardly waits for them is not asked to.
constexpr Percent least_kernel_saving{3};
// If the job would not be this much faster without tracing, the GPU does not wait for the profiler after all.
constexpr Percent least_tracing_saving{1};

bool mends_kernels(const Remedies& remedies) {
  return !remedies.empty() && remedies[0].fault != KernelFault::none;
}

// Returns whether it has removed the findings about slow kernels, which it does if none of them saves enough.
bool drop_idle_kernel_findings(Program& program, Time step) {
  const auto is_of_kernels = [](const Finding& finding) { return mends_kernels(finding.remedies); };
  return std::ranges::none_of(program.findings,
                              [&](const Finding& finding) {
                                return is_of_kernels(finding) &&
                                       reaches(finding.saving_per_step.value_or(step), least_kernel_saving,
                                               step);
                              }) &&
         std::erase_if(program.findings, is_of_kernels) > 0;
}

std::string why_it_misses(const Replay& replay, const RankGroup& ranks) {
  const bool lacks_launches = std::any_of(ranks.begin(), ranks.end(), [](const RankSummary* rank) {
    return rank->gpu_time && 2 * rank->unlaunched > rank->gpu_time->kernels;
  });
  return fmt::format(
      "No savings are given, since a replay with nothing changed gives a step of {} and not the recorded {}. "
      "{}",
      format_time(replay.replayed_step), format_time(replay.recorded_step),
      lacks_launches ? "The recording lacks the calls that launched the GPU's work."
      : replay.replayed_step < replay.recorded_step
          ? "GPU work starts late for a reason that was not recorded, such as another process on the GPU."
          : "The recorded times contradict each other.");
}

// A remedy that is about only some steps may have more of them in the sample than is their due, or fewer.
double correction_of_sample(const Remedies& remedies, const Program& program) {
  const auto is_meant = [&](size_t step) {
    return std::any_of(remedies.begin(), remedies.end(), [&](const Remedy& remedy) {
      return applies_to(remedy, step, program.grid.steps_in_cell);
    });
  };
  double all = 0, sampled = 0;
  // Stalls are weighed by their length already.
  const auto is_of_cells = [](const Remedy& remedy) { return !remedy.cells.empty(); };
  if (program.replay.sample.is_whole || !std::all_of(remedies.begin(), remedies.end(), is_of_cells)) return 1;
  for (size_t step = program.steps->warm_up; step < program.steps->count; ++step)
    all += is_meant(step) ? 1 : 0;
  for (const Stretch& stretch : program.replay.sample.stretches) {
    for (const ReplayedStep& step : stretch) sampled += is_meant(step.number) ? step.weight : 0;
  }
  return sampled > 0 ? all / sampled : 0;
}

// Nothing if its remedies changed nothing in the steps that were replayed.
std::optional<Time> total_saving(size_t finding, const std::vector<StretchResult>& results,
                                 const Program& program) {
  std::optional<Time> total;
  for (const StretchResult& result : results) {
    if (const std::optional<Time>& growth = result.by_finding.at(finding))
      total = total.value_or(Time(0)) + result.unchanged - *growth;
  }
  const double correction = total ? correction_of_sample(program.findings[finding].remedies, program) : 0;
  return total && correction > 0 ? std::optional(scaled(*total, correction)) : std::nullopt;
}

// Ranks that are left out of the replay, and that the remedy makes like the others, are then late no more.
bool evens_missing_ranks(const Remedy& remedy, const Order& order) {
  return !order.has_all_ranks && remedy.compares() &&
         (remedy.ranks.empty() ||
          !std::includes(order.ranks.begin(), order.ranks.end(), remedy.ranks.begin(), remedy.ranks.end()));
}

bool has_unknown_waits(const RankGroup& ranks) {
  Time unmatched{0}, all{0};
  for (const RankSummary* rank : ranks)
    std::tie(unmatched, all) = std::pair(unmatched + rank->steady.unmatched, all + rank->steady.total());
  return exceeds(unmatched, most_unmatched, all);
}

}  // namespace

StretchResult replay_stretch(const Order& order, const Program& program, size_t stretch,
                             std::vector<Graph> graphs) {
  std::sort(graphs.begin(), graphs.end(), [](const Graph& a, const Graph& b) {
    return std::tie(a.rank, a.host_start) < std::tie(b.rank, b.host_start);
  });
  const Stretch& steps = program.replay.sample.stretches[stretch];
  const Runner runner(graphs, steps);
  const auto fresh = [&] {
    return recorded_scenario(graphs, steps, program.grid.steps_in_cell, order.excused);
  };
  const auto growth_of = [&](const Scenario& scenario, const Schedule& schedule) {
    Time sum{0};
    for (size_t step = 0; const Time growth : runner.growth_of_steps(scenario, schedule))
      sum += scaled(growth, steps[step++].weight);
    return sum;
  };
  StretchResult result;
  {
    const Scenario scenario = fresh();
    const Schedule schedule = runner.run(scenario);
    result.ideal = result.unchanged = growth_of(scenario, schedule);
    for (size_t step = 0; step < steps.size(); ++step) {
      if (const auto last = steps[step].is_typical ? runner.last_in_step(step) : std::nullopt)
        result.critical_path = critical_path(scenario, schedule, *last, steps[step].span.length());
    }
  }
  const auto growth_with = [&](std::span<const Remedies> all) -> std::optional<Time> {
    if (std::all_of(all.begin(), all.end(), std::mem_fn(&Remedies::empty))) return std::nullopt;
    Scenario scenario = fresh();
    bool has_changed = false;
    // Those that measure one rank or step by another come first, since the others change the measure.
    for (const bool compares : {true, false}) {
      for (const Remedies& remedies : all) {
        for (const Remedy& remedy : remedies)
          has_changed |= remedy.compares() == compares && apply(remedy, scenario);
      }
    }
    for (const Remedies& remedies : all) {
      if (std::any_of(remedies.begin(), remedies.end(),
                      [&](const Remedy& one) { return evens_missing_ranks(one, order); }))
        std::tie(has_changed, scenario.awaits_missing_ranks) = std::pair(true, false);
    }
    return has_changed ? std::optional(growth_of(scenario, runner.run(scenario))) : std::nullopt;
  };
  size_t changing = 0;
  for (const Remedies& remedies : order.remedies) {
    const std::optional<Time>& growth = result.by_finding.emplace_back(growth_with({&remedies, 1}));
    changing += growth ? 1 : 0;
    result.ideal = growth.value_or(result.ideal);
  }
  if (changing > 1) result.ideal = growth_with(order.remedies).value_or(result.ideal);
  std::vector<Remedies> others = order.remedies;
  if (std::erase_if(others, mends_kernels) > 0)
    result.ideal_with_same_kernels = growth_with(others).value_or(result.unchanged);
  return result;
}

void conclude_savings(const Order& order, const std::vector<StretchResult>& results, const RankGroup& ranks,
                      Program& program) {
  if (order.ranks.empty() || !program.steps) return;
  Replay& replay = program.replay;
  double weight = 0;
  Time recorded{0}, unchanged{0}, ideal{0}, with_same_kernels{0};
  for (const Stretch& stretch : replay.sample.stretches) {
    for (const ReplayedStep& step : stretch) {
      weight += step.weight;
      recorded += scaled(step.span.length(), step.weight);
      replay.steps += step.weight > 0 ? 1 : 0;
      if (step.is_typical) replay.typical_step = step.number;
    }
  }
  for (const StretchResult& result : results) {
    std::tie(unchanged, ideal) = std::pair(unchanged + result.unchanged, ideal + result.ideal);
    with_same_kernels += result.ideal_with_same_kernels;
    if (!result.critical_path.parts.empty()) replay.critical_path = result.critical_path;
  }
  replay.ranks = order.ranks.size();
  replay.recorded_step = scaled(recorded, 1 / weight);
  replay.replayed_step = scaled(recorded + unchanged, 1 / weight);
  if (exceeds(std::chrono::abs(unchanged), most_miss, recorded)) {
    replay.doubt = why_it_misses(replay, ranks);
    replay.critical_path = {};
    return;
  }

  const Time mean = program.steps->mean;
  const auto per_step = [&](Time total) { return std::clamp(scaled(total, 1 / weight), Time(0), mean); };
  const bool sees_no_waits = has_unknown_waits(ranks);
  const size_t rank_count = numbers_of(ranks).size();
  for (size_t index = 0; index < program.findings.size(); ++index) {
    Finding& finding = program.findings[index];
    if (!finding.cost_per_step || finding.remedies.empty()) continue;
    const std::optional<Time> total = total_saving(index, results, program);
    if (sees_no_waits && finding.ranks.size() < rank_count) {
      replay.doubt =
          "A finding about only some ranks has no saving, since the collectives could not be matched across "
          "the ranks.";
    } else if (!total) {
      replay.doubt =
          "A finding has no saving, since what it is about is not in the steps that were replayed.";
    } else {
      finding.saving_per_step = per_step(*total);
    }
  }
  Time of_all = per_step(unchanged - (drop_idle_kernel_findings(program, mean) ? with_same_kernels : ideal));
  for (const Finding& finding : program.findings)
    of_all = std::max(of_all, finding.saving_per_step.value_or(of_all));
  std::erase_if(program.findings, [&](const Finding& finding) {
    return !finding.remedies.empty() && finding.remedies[0].kind == Remedy::Kind::drop_tracing &&
           !reaches(finding.saving_per_step.value_or(mean), least_tracing_saving, mean);
  });
  if (replay.doubt.empty()) replay.ideal_step = mean - of_all;
  sort_by_gain(program.findings);
}

}  // namespace gpu_profile::replay
