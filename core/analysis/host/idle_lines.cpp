#include "core/analysis/host/idle_lines.hpp"

#include "core/analysis/host/delays.hpp"

namespace gpu_profile {
namespace {

// These bound what each rank of a large job sends to the root.
constexpr size_t most_compared_lines = 16, most_stalls_with_lines = 24, most_lines_of_stall = 4;
// As drift is found.
constexpr size_t fifths = 5;

}  // namespace

void IdleLineFinder::Within::add(Interval gap, const std::vector<Charge>& charges) {
  const size_t kind = gap.length() >= long_gap ? 1 : 0;
  totals.at(kind) += time.length_within(gap);
  for (const Charge& charge : charges) {
    if (time.holds(charge.at)) pools.at(kind).add(charge, gap);
  }
}

Lines IdleLineFinder::Within::lines(const LineCatalogue& catalogue, size_t most) const {
  Lines all = pools[0].lines(totals[0], catalogue, most);
  for (const LineTime& line : pools[1].lines(totals[1], catalogue, most)) all.push_back(line);
  return merged(std::move(all));
}

IdleLineFinder::IdleLineFinder(const Program& program) : program_(program) {
  const StepGrid& grid = program.grid;
  const auto ordinary = [&](Interval span) {
    return without(without(IntervalSet({span}), grid.slow), grid.between);
  };
  steady_.time = grid.steady;
  otherwise_.time = without(IntervalSet({{-never, never}}), grid.steady);
  compared_.time = ordinary(grid.compared());
  if (!program.steps) return;
  if (const size_t cells = (grid.end_compared - grid.first_compared) / fifths; cells > 0) {
    early_.time = ordinary({grid.compared().start, grid.edges[grid.first_compared + cells]});
    late_.time = ordinary({grid.edges[grid.end_compared - cells], grid.compared().end});
  }
  // Of very many stalls, the longest are taken, and as many that are spread over the run.
  std::vector<SlowStep> stalls = program.steps->stalls;
  std::map<size_t, Interval> chosen;
  for (size_t place = 0; place < stalls.size(); place += stalls.size() / most_stalls_with_lines + 1)
    chosen[stalls[place].step] = stalls[place].span;
  std::stable_sort(stalls.begin(), stalls.end(),
                   [](const SlowStep& a, const SlowStep& b) { return a.span.length() > b.span.length(); });
  stalls.resize(std::min(stalls.size(), most_stalls_with_lines));
  for (const SlowStep& stall : stalls) chosen[stall.step] = stall.span;
  for (const auto& [step, span] : chosen) {
    if (span.length() > Time(0)) stalls_.emplace_back(step, Within{IntervalSet({span})});
  }
}

void IdleLineFinder::add(Interval gap, const std::vector<Charge>& charges) {
  for (Within* within : {&steady_, &otherwise_, &compared_, &early_, &late_}) within->add(gap, charges);
  auto stall = std::partition_point(stalls_.begin(), stalls_.end(), [&](const auto& one) {
    return one.second.time.parts()[0].end <= gap.start;
  });
  for (; stall != stalls_.end() && stall->second.time.parts()[0].start < gap.end; ++stall)
    stall->second.add(gap, charges);
}

IdleLines IdleLineFinder::lines(const LineCatalogue& catalogue) const {
  IdleLines found{.has_samples = true,
                  .compared = compared_.lines(catalogue, most_compared_lines),
                  .by_stall = {},
                  .grown = beyond(late_.lines(catalogue, most_lines_of_stall),
                                  early_.lines(catalogue, most_compared_lines), 1)};
  if (!program_.steps) return found;
  const double step_over_compared = ratio(program_.steps->median, compared_.time.length());
  for (const auto& [step, within] : stalls_)
    found.by_stall[step] =
        beyond(within.lines(catalogue, most_lines_of_stall), found.compared, step_over_compared);
  return found;
}

std::map<Index, LineTime> IdleLineFinder::in_steady_steps() const {
  std::map<Index, LineTime> parts;
  for (size_t kind = 0; kind < steady_.pools.size(); ++kind) {
    const Time total = steady_.totals.at(kind);
    for (const auto& [line, part] : steady_.pools.at(kind).divide(total)) parts[line] += part;
  }
  return parts;
}

HostRows IdleLineFinder::rows(const LineCatalogue& catalogue, const Timeline& last_piece) const {
  HostRows rows;
  for (const Within* within : {&steady_, &otherwise_}) {
    for (size_t kind = 0; kind < within->pools.size(); ++kind) {
      const Time total = within->totals.at(kind);
      const auto add = [&](const Frame& frame, std::string_view reason, Time time, uint64_t samples) {
        rows.rows[{frame, std::string(reason)}] +=
            within == &steady_ ? HostRow{time, {}, samples} : HostRow{{}, time, 0};
      };
      if (within->pools.at(kind).empty() && total > Time(0)) add({}, "", total, 0);
      for (const auto& [line, part] : within->pools.at(kind).divide(total))
        add(catalogue.frame_of(last_piece, line), reason_of(catalogue[line].line.activity), part.time,
            part.samples);
    }
  }
  return rows;
}

}  // namespace gpu_profile
