#include "core/analysis/stragglers/rounds.hpp"

#include "core/analysis/host/delays.hpp"
#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

// A round may be cut short, as by the end of an epoch.
constexpr Percent least_regular_rounds{80};
// A step with more of the longest update has one of its own, and not just some kernel that is named like one.
constexpr Percent least_update{10};

// The cells after those for which `ends` holds, if they come at a period of two or more.
std::vector<size_t> regular_edges(const StepGrid& grid, const std::function<bool(size_t)>& ends) {
  std::vector<size_t> edges, lengths;
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) {
    if (!ends(cell)) continue;
    if (!edges.empty()) lengths.push_back(cell + 1 - edges.back());
    edges.push_back(cell + 1);
  }
  const size_t period = median(lengths);
  const auto regular = static_cast<size_t>(std::count(lengths.begin(), lengths.end(), period));
  return period > 1 && lengths.size() > 1 && reaches(regular, least_regular_rounds, lengths.size())
             ? edges
             : std::vector<size_t>();
}

// Ranks meet before they update the weights. Where no optimizer is seen, their collectives tell.
std::vector<size_t> edges_of_rounds(const RankGroup& ranks, const StepGrid& grid) {
  std::vector<Time> updates(grid.cells()), collectives(grid.cells());
  for (const RankSummary* rank : ranks) {
    for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) {
      updates[cell] += rank->get<Workload>().cells[cell].fixed;
      collectives[cell] += rank->cells[cell].whole_wait + rank->cells[cell].whole_transfer;
    }
  }
  const Time longest = quantile(updates, 1);
  std::vector<size_t> edges =
      regular_edges(grid, [&](size_t cell) { return exceeds(updates[cell], least_update, longest); });
  return !edges.empty() ? edges
                        : regular_edges(grid, [&](size_t cell) { return collectives[cell] > Time(0); });
}

void add_cell(Cell& sum, const Cell& cell) {
  for (const auto part : {&Cell::compute, &Cell::wait, &Cell::transfer, &Cell::copy, &Cell::idle,
                          &Cell::absorbed, &Cell::whole_wait, &Cell::whole_transfer})
    sum.*part += cell.*part;
}

RankSummary in_rounds(const RankSummary& real, const StepGrid& grid, const std::vector<size_t>& edges) {
  RankSummary rank = real;
  Workload workload = real.get<Workload>();
  rank.cells.assign(edges.size() - 1, {});
  workload.cells.assign(edges.size() - 1, {});
  for (size_t round = 0; round + 1 < edges.size(); ++round) {
    CellWork& sum = workload.cells[round];
    for (size_t cell = edges[round]; cell < edges[round + 1]; ++cell) {
      const CellWork& work = real.get<Workload>().cells[cell];
      sum = {sum.threads + work.threads, sum.fixed + work.fixed};
      add_cell(rank.cells[round], real.cells[cell]);
    }
  }
  rank.results.put(std::move(workload));

  rank.slow = {};
  HostDelays delays = real.get<HostDelays>();
  const double in_whole_rounds = static_cast<double>(edges.back() - edges.front()) /
                                 static_cast<double>(grid.end_compared - grid.first_compared);
  for (IdleTime& idle : delays.idle)
    idle.gaps = (idle.gaps += std::exchange(idle.in_slow_steps, {})).part(in_whole_rounds);
  rank.results.put(std::move(delays));
  IdleLines lines = real.get<IdleLines>();
  for (const auto& [step, own] : lines.by_stall)
    lines.compared.insert(lines.compared.end(), own.begin(), own.end());
  lines.compared = merged(std::move(lines.compared));
  rank.results.put(std::move(lines));
  return rank;
}

}  // namespace

RankGroup Rounds::group() const {
  RankGroup all;
  for (const RankSummary& rank : ranks) all.push_back(&rank);
  return all;
}

void Rounds::translate(Finding& finding, const StepGrid& real) const {
  std::set<size_t> late;
  for (Remedy& remedy : finding.remedies) {
    for (const size_t round : std::exchange(remedy.cells, {})) {
      late.insert(round);
      for (size_t cell = edges[round]; cell < edges[round + 1]; ++cell) remedy.cells.push_back(cell);
    }
  }
  // The others wait for the whole round's delay when they meet, and that step then seems to stall.
  const Time each = late.empty() ? finding.cost_per_step.value_or(Time(0)) *
                                       static_cast<int64_t>(program.grid.steps_in_cell)
                                 : divided(finding.cost_total.value_or(Time(0)), late.size());
  for (size_t cell = 0; cell < real.cells(); ++cell) {
    const auto next = static_cast<size_t>(std::upper_bound(edges.begin(), edges.end(), cell) - edges.begin());
    if (real.slow_steps_in(cell) > 0 && (late.empty() || late.contains(next - 1)))
      finding.charges.in_slow_cells[cell] = each;
  }
}

std::optional<Rounds> rounds_of(const Judged& judged) {
  const StepGrid& real = judged.program.grid;
  if (real.steps_in_cell == 0) return std::nullopt;
  std::vector<size_t> edges = edges_of_rounds(judged.ranks, real);
  if (edges.empty()) return std::nullopt;
  Rounds rounds{judged.program, {}, std::move(edges)};
  StepGrid& grid = rounds.program.grid;
  grid.edges.clear();
  for (const size_t cell : rounds.edges) grid.edges.push_back(real.edges[cell]);
  grid.first_compared = 0;
  grid.end_compared = grid.cells();
  grid.steps_in_cell *= (rounds.edges.back() - rounds.edges.front() + grid.cells() / 2) / grid.cells();
  grid.slow = {};
  grid.slow_steps = 0;
  grid.slow_by_cell.clear();
  for (const RankSummary* rank : judged.ranks) rounds.ranks.push_back(in_rounds(*rank, real, rounds.edges));
  return rounds;
}

}  // namespace gpu_profile
