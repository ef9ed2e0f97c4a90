#include "core/export/marks.hpp"

#include "core/analysis/watch/whole_run.hpp"
#include "core/export/selection.hpp"
#include "core/report/overview.hpp"

namespace gpu_profile::exporting {
namespace {

void add_step_marks(const StepGrid& grid, std::vector<JobMark>& marks) {
  for (size_t cell = 0; cell < grid.cells(); ++cell) {
    const size_t first = cell * grid.steps_in_cell, stalls = grid.slow_steps_in(cell);
    const std::string name = grid.steps_in_cell == 1
                                 ? fmt::format("step {}", first)
                                 : fmt::format("steps {}-{}", first, first + grid.steps_in_cell - 1);
    marks.push_back({JobMark::Kind::step, stalls > 0 ? name + " (stall)" : name, grid.steps_of_cell(cell)});
  }
}

// `ranks` are none if it is the job's only program.
void add_program_marks(const Program& program, const std::vector<Rank>& ranks, std::vector<JobMark>& marks) {
  for (const Phase& phase : program.phases)
    marks.push_back({JobMark::Kind::phase, phase_name(phase.kind), phase.span, "", ranks});
  if (program.steps) add_step_marks(program.grid, marks);
  const std::vector<Interval>& steady = program.grid.steady.parts();
  const Interval judged =
      steady.empty() ? program.span : Interval{steady[0].start, steady.back().end}.within(program.span);
  for (size_t place = 0; const Finding& finding : program.findings) {
    marks.push_back({JobMark::Kind::finding, fmt::format("{}. {}", ++place, finding.kind),
                     finding.cost_per_step ? judged : program.span, told_with_saving(finding, program),
                     finding.ranks});
  }
}

}  // namespace

std::vector<JobMark> marks_of(const Summary& summary, Interval span) {
  std::vector<JobMark> marks;
  for (size_t index = 0; const RankGroup& ranks : summary.ranks_by_program()) {
    add_program_marks(index == summary.longest_program ? summary : summary.programs[index],
                      summary.programs.size() == 1 ? std::vector<Rank>() : numbers_of(ranks), marks);
    ++index;
  }
  for (const Alert& alert : whole_run_of(summary).alerts)
    marks.push_back(
        {JobMark::Kind::alert, name_of(alert.kind), {alert.at, alert.at}, alert.text, alert.ranks});
  std::erase_if(marks, [&](const JobMark& mark) {
    return mark.span.end < mark.span.start || !touches(mark.span, span);
  });
  for (JobMark& mark : marks) {
    if (mark.kind != JobMark::Kind::step) mark.span = mark.span.within(span);
  }
  std::ranges::stable_sort(marks, {},
                           [](const JobMark& mark) { return std::pair(mark.span.start, -mark.span.end); });
  return marks;
}

}  // namespace gpu_profile::exporting
