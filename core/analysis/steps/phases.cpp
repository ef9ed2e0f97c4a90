#include "core/analysis/steps/phases.hpp"

namespace gpu_profile {
namespace {

// The GPU has paused if no kernel runs for this long, and for this many steps. Anything shorter is only a
// slow step.
constexpr Time shortest_pause = 1s;
constexpr int least_steps_in_pause = 20;

class PhaseList {
 public:
  explicit PhaseList(Time start) : end_(start) {}

  // Goes on from the last one's end.
  void add(Phase::Kind kind, Time until, size_t steps = 0) {
    if (until <= end_ && steps == 0) return;
    if (phases_.empty() || phases_.back().kind != kind) phases_.push_back({kind, {end_, end_}});
    phases_.back().span.end = end_ = std::max(end_, until);
    phases_.back().steps += steps;
  }

  std::vector<Phase> take() && { return std::move(phases_); }

 private:
  Time end_;
  std::vector<Phase> phases_;
};

void add_steps(PhaseList& phases, const Steps& steps, const StepStatistics& statistics) {
  const Time least_pause = std::max(shortest_pause, least_steps_in_pause * statistics.median);
  phases.add(Phase::Kind::start_up, steps.all[statistics.warm_up].span.start, statistics.warm_up);
  for (size_t index = statistics.warm_up; index < steps.count(); ++index) {
    const Step& step = steps.all[index];
    phases.add(Phase::Kind::other, step.span.start);
    const Interval gap = step.longest_gap;
    const bool pauses = gap.length() >= least_pause;
    // The step counts on the side of the pause that has more of it.
    const bool counts_before = pauses && gap.start - step.span.start > step.span.end - gap.end;
    if (pauses) {
      phases.add(Phase::Kind::steady, gap.start, counts_before ? 1 : 0);
      phases.add(Phase::Kind::pause, gap.end);
    }
    phases.add(Phase::Kind::steady, step.span.end, counts_before ? 0 : 1);
  }
  if (steps.other_until) phases.add(Phase::Kind::other, *steps.other_until);
}

void add_serving(PhaseList& phases, const StepGrid& grid) {
  phases.add(Phase::Kind::start_up, grid.compared().start);
  for (const Interval& wait : grid.between.parts()) {
    if (wait.length() < shortest_pause) continue;
    phases.add(Phase::Kind::steady, wait.start);
    phases.add(Phase::Kind::pause, wait.end);
  }
  phases.add(Phase::Kind::steady, grid.compared().end);
}

}  // namespace

// A window that opens or closes while the program runs cuts a step there, which is in no phase.
std::vector<Phase> phases_of(const Program& program, const StepSurvey& survey) {
  if (survey.worked.length() == Time(0)) return {};
  const Time first =
      program.grid.edges.empty() || !survey.steps ? survey.worked.start : program.grid.edges[0];
  const bool begins_with_other_work =
      !survey.sees_start && program.steps && first - survey.worked.start > 2 * program.steps->mean;
  PhaseList phases(survey.sees_start        ? std::min(program.span.start, first)
                   : begins_with_other_work ? survey.worked.start
                                            : first);
  if (begins_with_other_work) phases.add(Phase::Kind::other, first);
  if (program.steps && survey.steps) {
    add_steps(phases, *survey.steps, *program.steps);
  } else if (survey.steps) {
    add_serving(phases, program.grid);
  } else {
    phases.add(Phase::Kind::start_up, survey.worked.start);
    phases.add(program.no_steps == NoSteps::as_asked ? Phase::Kind::steady : Phase::Kind::other,
               survey.worked.end);
  }
  if (survey.sees_end) phases.add(Phase::Kind::end, program.span.end);
  return std::move(phases).take();
}

}  // namespace gpu_profile
