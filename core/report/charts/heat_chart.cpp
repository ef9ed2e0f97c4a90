#include <zlib.h>

#include <cereal/external/base64.hpp>

#include "core/report/charts/charts.hpp"

namespace gpu_profile {
namespace {

// Neighbouring steps share a column until the map is within both. The first bounds the browser's time.
constexpr size_t most_heat_cells = 600'000, most_packed_heat = 570'000;
constexpr double whole_heat_share = 250;
constexpr std::array heat_parts{&Cell::compute, &Cell::transfer, &Cell::wait, &Cell::copy, &Cell::idle};

struct HeatColumn {
  size_t first_cell = 0, end_cell = 0;
  Interval span;
  Time length;  // without other work between its steps
};

std::vector<HeatColumn> heat_columns(const StepGrid& grid, size_t stride) {
  std::vector<HeatColumn> columns;
  for (size_t first = 0; first < grid.cells(); first += stride) {
    const size_t end = std::min(first + stride, grid.cells());
    const Interval span{grid.steps_of_cell(first).start, grid.edges[end]};
    columns.push_back({first, end, span, grid.time_within(span)});
  }
  return columns;
}

// A byte for each part, rank and column, in that order, as zlib packs them.
std::vector<unsigned char> packed_shares(const RankGroup& ranks, const std::vector<HeatColumn>& columns) {
  std::vector<unsigned char> shares;
  shares.reserve(heat_parts.size() * ranks.size() * columns.size());
  for (const auto part : heat_parts) {
    for (const RankSummary* rank : ranks) {
      for (const HeatColumn& column : columns) {
        Time sum{0};
        for (size_t cell = column.first_cell; cell < column.end_cell; ++cell) sum += rank->cells[cell].*part;
        shares.push_back(static_cast<unsigned char>(
            std::lround(whole_heat_share * std::clamp(ratio(sum, column.length), 0.0, 1.0))));
      }
    }
  }
  uLongf size = compressBound(shares.size());
  std::vector<unsigned char> packed(size);
  // It can fail only for want of memory.
  if (compress2(packed.data(), &size, shares.data(), shares.size(), Z_BEST_SPEED) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

// By role, the ranks of each group.
Json groups_by_role(const Layout& layout) {
  Json roles = Json::object();
  for (const LayoutGroup& group : layout.groups) {
    if (group.role != GroupRole::unknown) roles[role_name(group.role)].push_back(group.ranks);
  }
  return roles;
}

}  // namespace

Json heat_chart(const Summary& summary) {
  const StepGrid& grid = summary.grid;
  const RankGroup ranks = summary.main_ranks();
  if (!summary.steps || grid.cells() == 0 || ranks.empty()) return {};
  size_t stride = (grid.cells() * ranks.size() + most_heat_cells - 1) / most_heat_cells;
  std::vector<HeatColumn> columns = heat_columns(grid, stride);
  std::vector<unsigned char> packed = packed_shares(ranks, columns);
  while (packed.size() > most_packed_heat && columns.size() > 1) {
    stride = stride * packed.size() / most_packed_heat + 1;
    columns = heat_columns(grid, stride);
    packed = packed_shares(ranks, columns);
  }
  Json rows = Json::array(), described = Json::array();
  for (const RankSummary* rank : ranks) rows.push_back(rank - summary.ranks.data());
  // A column is its first step, their count, its start and end, and the length of its steps.
  for (const auto& [first, end, span, length] : columns) {
    described.push_back({first * grid.steps_in_cell, (end - first) * grid.steps_in_cell, span.start.count(),
                         span.end.count(), length.count()});
  }
  Json chart{{"rows", std::move(rows)},
             {"columns", std::move(described)},
             {"first_steady", (grid.first_compared + stride - 1) / stride},
             {"end_steady", grid.end_compared / stride},
             {"groups", groups_by_role(summary.layout)},
             {"stages", summary.layout.stages}};
  chart["shares"] = cereal::base64::encode(packed.data(), packed.size());
  return chart;
}

}  // namespace gpu_profile
