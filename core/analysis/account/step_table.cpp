#include "core/analysis/account/step_table.hpp"

namespace gpu_profile {
namespace {

struct StepRow {
  size_t step = 0;
  Time start{0}, length{0};
  std::array<Time, std::tuple_size_v<Breakdown>> parts{};
  Rank slowest{};
};

std::optional<StepRow> row_of_cell(const StepGrid& grid, size_t index, const RankGroup& ranks) {
  StepRow row{index * grid.steps_in_cell, grid.steps_of_cell(index).start,
              grid.time_within(grid.cell(index))};
  size_t present = 0;
  Breakdown sum = breakdown({});
  std::pair<Time, Time> worst{-never, Time(0)};
  for (const RankSummary* rank : ranks) {
    if (!rank->gpu_time ||
        rank->gpu_time->span.value_or(Interval()).within(grid.cell(index)).length() == Time(0))
      continue;
    ++present;
    const Cell& cell = rank->cells[index];
    sum += breakdown_of_cell(cell, rank->steady.is_split());
    // Ranks that communicate wait for the one that spends the least on it. Else it is the one that works
    // longest.
    const std::pair slowness(-(cell.wait + cell.transfer), cell.compute + cell.copy);
    if (slowness > worst) std::tie(worst, row.slowest) = std::pair(slowness, rank->identity.rank);
  }
  if (present == 0) return std::nullopt;
  // The idle time is what is left, so that the rounded means still add up.
  Time& rest = row.parts[idle_part] = row.length;
  for (size_t part = 0; part < sum.size(); ++part) {
    if (part == idle_part) continue;
    row.parts[part] = divided(sum[part].time, present);
    rest -= row.parts[part];
  }
  return row;
}

}  // namespace

Table step_table(const Program& program, const RankGroup& ranks) {
  const StepGrid& grid = program.grid;
  std::vector<StepRow> rows;
  for (size_t cell = 0; program.steps && cell < grid.cells(); ++cell) {
    if (const auto row = row_of_cell(grid, cell, ranks)) rows.push_back(*row);
  }
  TableOf table("step_table", rows);
  table.field("step", &StepRow::step);
  if (grid.steps_in_cell > 1)
    table.field("steps", [&](const StepRow& /*row*/) { return grid.steps_in_cell; });
  table.field("start_ns", &StepRow::start);
  table.field("length_ns", &StepRow::length);
  for (size_t part = 0; const TimePart& named : breakdown({})) {
    table.field(std::string(named.field) + "_ns", [part](const StepRow& row) { return row.parts[part]; });
    ++part;
  }
  table.field("slowest_rank", &StepRow::slowest);
  table.in_json = true;
  return table;
}

}  // namespace gpu_profile
