#include "core/analysis/steps/survey.hpp"

#include "core/analysis/hangs/last_moments.hpp"
#include "core/analysis/steps/phases.hpp"
#include "core/analysis/steps/step_statistics.hpp"
#include "core/options/options.hpp"

namespace gpu_profile {
namespace {

// The root holds a cell for each rank, at 64 bytes each, so a large job has fewer cells.
constexpr size_t most_cells_of_job = 1'000'000;
// Enough to tell a lasting lag from noise in any job, and no more than a page can draw.
constexpr size_t fewest_cells_of_rank = 64, most_cells_of_rank = 4096;
// Ranks start and end at different times, so the first and the last cell are not compared once this many are
// there, which leaves two and three.
constexpr size_t cells_to_spare_first = 3, cells_to_spare_last = 4;

// What one rank does alone holds the others up, and belongs to the step after it.
void keep_common_other_work(Steps& steps, const IntervalSet& common) {
  for (size_t step = 1; step < steps.count(); ++step) {
    const Interval hole{steps.all[step - 1].span.end, steps.all[step].span.start};
    if (2 * common.length_within(hole) < hole.length()) steps.all[step].span.start = hole.start;
  }
}

// What a rank lacks would read as idle. One that lacks most of the steps is compared with no other.
size_t steps_timed_on_all_ranks(const Steps& steps, size_t warm_up, Time all_timed_until) {
  const auto timed = static_cast<size_t>(
      std::partition_point(steps.all.begin(), steps.all.end(),
                           [&](const Step& step) { return step.span.end <= all_timed_until; }) -
      steps.all.begin());
  return 2 * timed > warm_up + steps.count() ? timed : steps.count();
}

StepGrid grid_of_steps(const Steps& steps, const StepStatistics& statistics, const StepSurvey& survey) {
  const size_t most_cells = std::clamp<size_t>(most_cells_of_job / std::max<size_t>(survey.ranks, 1),
                                               fewest_cells_of_rank, most_cells_of_rank);
  StepGrid grid;
  grid.steps_in_cell = (steps.count() + most_cells - 1) / most_cells;
  const std::vector<Time> edges = steps.edges();
  for (size_t edge = 0; edge < edges.size(); edge += grid.steps_in_cell) grid.edges.push_back(edges[edge]);
  grid.between = steps.other_work();

  const size_t warm_cells = (statistics.warm_up + grid.steps_in_cell - 1) / grid.steps_in_cell;
  grid.first_compared = std::max<size_t>(warm_cells, grid.cells() >= cells_to_spare_first ? 1 : 0);
  grid.end_compared = std::min(
      grid.cells() - (grid.cells() - grid.first_compared >= cells_to_spare_last ? 1 : 0),
      steps_timed_on_all_ranks(steps, statistics.warm_up, survey.all_timed_until) / grid.steps_in_cell);
  grid.end_compared = std::max(grid.end_compared, grid.first_compared + 1);

  grid.steady =
      without(IntervalSet({{steps.all[statistics.warm_up].span.start, edges.back()}}), grid.between);
  grid.steady_steps = statistics.lengths.size();
  std::vector<Interval> slow;
  // The steps after the last whole cell have one more.
  grid.slow_by_cell.resize(grid.cells() + 1);
  for (const SlowStep& stall : statistics.stalls) {
    slow.push_back(steps.all[stall.step].span);
    ++grid.slow_by_cell[stall.step / grid.steps_in_cell];
  }
  grid.slow_steps = slow.size();
  grid.slow = IntervalSet(std::move(slow));
  return grid;
}

// The first iteration loads kernels and fills caches, unless the window opened later.
StepGrid grid_of_server(const Steps& iterations, const StepSurvey& survey) {
  const bool spares_first = survey.sees_start && iterations.count() > 1;
  const Interval running{spares_first ? iterations.all[0].span.end : iterations.all[0].span.start,
                         survey.worked.end};
  std::vector<Interval> waits;
  for (const Step& step : iterations.all) {
    if (step.waits_for_request) waits.push_back(step.longest_gap.within(running));
  }
  return {.edges = {running.start, running.end},
          .between = IntervalSet(std::move(waits)),
          .end_compared = 1,
          .steady = IntervalSet({running}),
          .slow = {}};
}

StepGrid grid_of_window(Interval shared) {
  StepGrid grid;
  if (shared.end == never || shared.length() == Time(0)) return grid;
  grid.edges = {shared.start, shared.end};
  grid.end_compared = 1;
  return grid;
}

Program program_of(StepSurvey survey, const std::optional<std::string>& glob) {
  Program program;
  program.span = survey.alive.length() > Time(0) ? survey.alive : Interval();
  program.sees_start = survey.sees_start;
  std::optional<Steps>& steps = survey.steps;
  const bool is_server = asks_for_no_steps(glob);
  if (!is_server && (!steps || steps->evidence != StepEvidence::glob)) program.missed_step_glob = glob;
  program.no_steps = is_server               ? NoSteps::as_asked
                     : steps && steps->doubt ? *steps->doubt
                                             : NoSteps::nothing_repeats;
  if (steps && steps->doubt == NoSteps::may_be_layers) steps.reset();
  if (!steps) {
    program.grid = grid_of_window(survey.shared);
  } else if (steps->doubt) {
    program.grid = grid_of_server(*steps, survey);
    program.iterations = iteration_kinds(*steps, program.grid.compared());
  } else {
    if (survey.other_work) keep_common_other_work(*steps, *survey.other_work);
    program.steps = step_statistics(*steps);
    program.grid = grid_of_steps(*steps, *program.steps, survey);
  }
  if (steps && steps->was_left_open) program.range_left_open = steps->range;
  program.phases = phases_of(program, survey);
  return program;
}

}  // namespace

void StepSurvey::add(const StepSurvey& other) {
  const auto merit = [](const StepSurvey& one) {
    const Steps* own = one.steps ? &*one.steps : nullptr;
    const bool is_asked_for = own != nullptr && own->evidence == StepEvidence::glob;
    const bool is_sure = own != nullptr && own->doubt != NoSteps::may_be_layers && own->count() > 1;
    return std::tuple(is_asked_for, is_sure ? std::optional(own->evidence) : std::nullopt, own != nullptr,
                      !one.lacks_last_steps, -number(one.steps_of));
  };
  if (merit(other) > merit(*this))
    std::tie(steps, steps_of, lacks_last_steps) =
        std::tie(other.steps, other.steps_of, other.lacks_last_steps);
  if (other.other_work) other_work = other_work ? both(*other_work, *other.other_work) : other.other_work;
  all_timed_until = std::min(all_timed_until, other.all_timed_until);
  shared = shared.within(other.shared);
  worked = worked.joined_with(other.worked);
  alive = alive.joined_with(other.alive);
  ranks += other.ranks;
  work += other.work;
  sees_start &= other.sees_start;
  sees_end &= other.sees_end;
}

StepSurvey survey_of_rank(Rank rank, const ProcessInfo& process, const Timeline& timeline,
                          std::optional<Steps> steps) {
  StepSurvey own;
  own.steps_of = rank;
  own.ranks = 1;
  // A rank whose kernels are merged may have only its collectives to go by, which do not show other work.
  if (steps && steps->evidence != StepEvidence::collectives) own.other_work = steps->other_work();
  own.steps = std::move(steps);
  // Not for the moment that every killed rank loses.
  own.lacks_last_steps = timeline.untimed_from < timeline.window.end - least_hang;
  own.sees_start = !process.imported && process.alive.start >= timeline.window.start;
  own.sees_end = !process.imported && process.alive.end <= timeline.window.end;
  if (const Interval alive = process.alive.within(timeline.window); alive.length() > Time(0))
    own.alive = alive;
  if (timeline.work.empty()) return own;
  for (const GpuWork& work : timeline.work) {
    own.worked = own.worked.joined_with(work.span);
    own.work += timeline.configs[work.config].stands_for;
  }
  own.shared = own.worked = own.worked.within(timeline.window);
  own.alive = own.alive.joined_with(own.worked);
  if (timeline.untimed_from < timeline.window.end) own.all_timed_until = own.shared.end;
  return own;
}

size_t longest_of(const std::vector<StepSurvey>& surveys) {
  // Of equal ones, the last.
  const auto longest = std::max_element(
      surveys.rbegin(), surveys.rend(),
      [](const StepSurvey& a, const StepSurvey& b) { return a.worked.length() < b.worked.length(); });
  return static_cast<size_t>(surveys.rend() - longest) - 1;
}

// A process is recorded from when it opens the GPU, and has been starting up since the program before it
// ended.
std::vector<Program> programs_of(std::vector<StepSurvey> surveys, Interval window,
                                 const std::optional<std::string>& glob) {
  std::vector<Program> programs;
  for (Time free_from = window.start; StepSurvey & survey : surveys) {
    if (survey.alive.length() > Time(0)) {
      if (survey.sees_start) survey.alive.start = std::min(survey.alive.start, free_from);
      if (survey.sees_end && &survey == &surveys.back())
        survey.alive.end = std::max(survey.alive.end, window.end);
      free_from = std::max(free_from, survey.alive.end);
    }
    programs.push_back(program_of(std::move(survey), glob));
  }
  return programs;
}

}  // namespace gpu_profile
