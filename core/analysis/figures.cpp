#include "core/analysis/figures.hpp"

#include <array>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/analysis/statistics.hpp"

namespace gpu_profile {

Partition partition_time(const Timeline& timeline, const Operations& operations,
                         std::optional<uint32_t> device) {
  Partition parts;
  Figures& figures = parts.figures;
  std::vector<Interval> computing, copying, communicating, transferring, unknown;
  computing.reserve(timeline.work.size());
  for (const GpuWork& work : timeline.work) {
    if (device && work.device != *device) continue;
    const Interval part = work.span.within(timeline.window);
    if (work.kind != WorkKind::communication)
      (work.kind == WorkKind::copy ? copying : computing).push_back(part);
    figures.kernels += timeline.shapes[work.shape].kernels();
    if (!figures.span) figures.span = part;
    figures.span->end = std::max(figures.span->end, part.end);
  }
  const Interval span = figures.span.value_or(Interval());
  for (const Operation& operation : operations.all) {
    if (device && operation.work != no_index && timeline.work[operation.work].device != *device) continue;
    communicating.push_back(operation.span.within(span));
    transferring.push_back(operation.transferring().within(span));
    if (!operation.matched) unknown.push_back(communicating.back());
  }
  parts.compute = IntervalSet(std::move(computing));
  const IntervalSet comm(std::move(communicating));
  const IntervalSet exposed = without(comm, parts.compute);
  parts.transfer = both(exposed, IntervalSet(std::move(transferring)));
  parts.wait = without(exposed, parts.transfer);
  parts.copy = without(without(IntervalSet(std::move(copying)), exposed), parts.compute);
  parts.idle = without(without(IntervalSet({span}), either(exposed, parts.copy)), parts.compute);

  figures.compute = parts.compute.length();
  figures.comm = comm.length();
  figures.overlap = figures.comm - exposed.length();
  figures.wait = parts.wait.length();
  figures.unmatched = both(exposed, IntervalSet(std::move(unknown))).length();
  figures.copy = parts.copy.length();
  figures.idle = parts.idle.length();
  return parts;
}

std::vector<Cell> cells_of(const Partition& partition, const Operations& operations, const StepGrid& grid) {
  std::vector<Cell> cells;
  for (size_t cell = 0; cell < grid.cells(); ++cell) {
    const Interval span{grid.edges[cell], grid.edges[cell + 1]};
    cells.push_back({partition.compute.length_within(span), partition.wait.length_within(span),
                     partition.transfer.length_within(span), partition.copy.length_within(span),
                     partition.idle.length_within(span)});
  }
  const auto cell_at = [&](Time time) -> Cell* {
    const auto edge = std::lower_bound(grid.edges.begin(), grid.edges.end(), time);
    return edge == grid.edges.begin() || edge == grid.edges.end()
               ? nullptr
               : &cells[static_cast<size_t>(edge - grid.edges.begin() - 1)];
  };
  Time previous_end = -never;
  for (const Operation& operation : operations.all) {
    const Interval before{std::exchange(previous_end, operation.span.end), operation.span.start};
    if (Cell* cell = cell_at(operation.span.end)) {
      cell->whole_wait += operation.matched ? operation.waiting().length() : operation.span.length();
      cell->whole_transfer +=
          operation.matched && operation.work != no_index ? operation.transferring().length() : Time(0);
    }
    const auto pause_in = [&](Interval span) {
      return partition.idle.length_within(span) + partition.copy.length_within(span);
    };
    const Time pause = before.start == -never ? Time(0) : pause_in(before);
    // In a collective its neighbours may be as late as it is, and all of them hold up others.
    const Time absorbed = operation.point_to_point && operation.matched
                              ? pause - operation.lateness
                              : std::min(pause, operation.waiting().length());
    if (absorbed <= Time(0)) continue;
    const auto first = static_cast<size_t>(
        std::upper_bound(grid.edges.begin(), grid.edges.end(), before.start) - grid.edges.begin());
    for (size_t cell = std::max<size_t>(first, 1) - 1; cell < cells.size() && grid.edges[cell] < before.end;
         ++cell)
      cells[cell].absorbed +=
          scaled(absorbed, ratio(pause_in(before.within({grid.edges[cell], grid.edges[cell + 1]})), pause));
  }
  return cells;
}

std::vector<KernelRow> kernel_table(const Timeline& timeline) {
  std::vector<std::vector<Time>> durations(timeline.names.size());
  for (const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::copy)
      durations[timeline.shapes[work.shape].name].push_back(work.span.length());
  }
  std::vector<KernelRow> table;
  for (size_t name = 0; name < durations.size(); ++name) {
    const std::vector<Time>& calls = durations[name];
    if (calls.empty()) continue;
    const auto [shortest, longest] = std::minmax_element(calls.begin(), calls.end());
    table.push_back({timeline.names[name], calls.size(), std::accumulate(calls.begin(), calls.end(), Time(0)),
                     *shortest, median(calls), *longest});
  }
  std::sort(table.begin(), table.end(), [](const KernelRow& a, const KernelRow& b) {
    return std::tie(b.total, a.name) < std::tie(a.total, b.name);
  });
  return table;
}

}  // namespace gpu_profile
