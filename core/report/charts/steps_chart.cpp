#include <set>

#include "core/report/charts/charts.hpp"

namespace gpu_profile {
namespace {

// More than a wide screen has pixels. Beyond that, neighbouring steps share a point.
constexpr size_t most_points_of_series = 2500;
// Up to this many stalls keep a point of their own even then.
constexpr size_t most_stalls_apart = 500;

// The steady steps follow each other, but for the other work between them.
std::vector<Interval> spans_of_steady_steps(const StepStatistics& steps, const StepGrid& grid) {
  std::vector<Interval> spans;
  Time next = grid.steady.parts().empty() ? grid.edges.back() : grid.steady.parts()[0].start;
  for (const Time length : steps.lengths) {
    if (const Interval* other = grid.between.part_at(next)) next = other->end;
    next = spans.emplace_back(Interval{next, next + length}).end;
  }
  return spans;
}

// A point is seven numbers: its first step, their count, its start and end, its median and its longest step,
// and how many of them stall.
Json points_of(const std::vector<Interval>& spans, size_t first, const std::set<size_t>& stalls = {}) {
  const size_t most = (spans.size() + most_points_of_series - 1) / most_points_of_series;
  const auto is_apart = [&](size_t place) {
    return stalls.size() <= most_stalls_apart && stalls.contains(first + place);
  };
  Json points = Json::array();
  for (size_t from = 0, to = 0; from < spans.size(); from = to) {
    std::vector<Time> lengths;
    size_t stalled = 0;
    do {
      lengths.push_back(spans[to].length());
      stalled += stalls.count(first + to++);
    } while (to < spans.size() && lengths.size() < most && !is_apart(from) && !is_apart(to));
    points.push_back({first + from, lengths.size(), spans[from].start.count(), spans[to - 1].end.count(),
                      median(lengths).count(), quantile(lengths, 1).count(), stalled});
  }
  return points;
}

// Where several steps make one cell, only the sum of these is known.
Json points_of_warm_up(const StepStatistics& steps, const StepGrid& grid) {
  if (grid.steps_in_cell == 1) {
    std::vector<Interval> spans;
    for (size_t cell = 0; cell < std::min(steps.warm_up, grid.cells()); ++cell)
      spans.push_back(grid.steps_of_cell(cell));
    return points_of(spans, 0);
  }
  const Time start = grid.edges[0], mean = divided(steps.warm_up_time, steps.warm_up);
  return Json::array({Json::array(
      {0, steps.warm_up, start.count(), (start + steps.warm_up_time).count(), mean.count(), nullptr, 0})});
}

}  // namespace

Json steps_chart(const Summary& summary) {
  Json series = Json::array(), phases = Json::array();
  if (const auto& steps = summary.steps; steps && summary.grid.cells() > 0) {
    std::set<size_t> stalls;
    for (const SlowStep& stall : steps->stalls) stalls.insert(stall.step);
    series.push_back(
        {{"name", "step"},
         {"points", points_of(spans_of_steady_steps(*steps, summary.grid), steps->warm_up, stalls)}});
    if (steps->warm_up > 0)
      series.push_back({{"name", "warm-up"}, {"points", points_of_warm_up(*steps, summary.grid)}});
  }
  for (const IterationKind& kind : summary.iterations)
    series.push_back({{"name", kind.name}, {"points", points_of(kind.spans, 0)}});
  if (series.empty()) return {};
  // Of very many phases, the longest are those that can be seen.
  std::vector<Phase> longest = summary.phases;
  std::erase_if(longest, [](const Phase& phase) { return phase.kind == Phase::Kind::steady; });
  std::stable_sort(longest.begin(), longest.end(),
                   [](const Phase& a, const Phase& b) { return a.span.length() > b.span.length(); });
  longest.resize(std::min(longest.size(), most_points_of_series));
  for (const Phase& phase : longest) {
    phases.push_back({{"kind", phase_name(phase.kind)},
                      {"start", phase.span.start.count()},
                      {"end", phase.span.end.count()}});
  }
  return {{"phases", std::move(phases)}, {"series", std::move(series)}};
}

}  // namespace gpu_profile
