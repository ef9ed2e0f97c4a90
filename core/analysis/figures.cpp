#include "core/analysis/figures.hpp"

#include <array>
#include <numeric>
#include <tuple>

namespace gpu_profile {

Figures compute_figures(const Timeline& timeline, Interval window, std::optional<uint32_t> device) {
  Figures figures;
  std::array<std::vector<Interval>, 3> by_kind;
  for (const GpuWork& work : timeline.work) {
    if (device && work.device != *device) continue;
    const Interval part = work.span.within(window);
    by_kind[static_cast<size_t>(work.kind)].push_back(part);
    if (work.kind != WorkKind::copy) ++figures.kernels;
    if (!figures.span) figures.span = part;
    figures.span->end = std::max(figures.span->end, part.end);
  }
  const auto set_of = [&](WorkKind kind) {
    return IntervalSet(std::move(by_kind[static_cast<size_t>(kind)]));
  };
  const IntervalSet compute = set_of(WorkKind::compute);
  const IntervalSet comm = set_of(WorkKind::communication);
  const IntervalSet kernels = either(compute, comm);
  figures.compute = compute.length();
  figures.comm = comm.length();
  figures.overlap = figures.compute + figures.comm - kernels.length();
  const IntervalSet idle = without(IntervalSet(std::vector{figures.span.value_or(Interval())}),
                                   either(kernels, set_of(WorkKind::copy)));
  figures.idle = idle.length();
  figures.copy = figures.span_length() - kernels.length() - figures.idle;
  if (!timeline.mpi_calls.empty()) figures.mpi_idle = both(idle, IntervalSet(timeline.mpi_calls)).length();
  return figures;
}

std::vector<KernelRow> kernel_table(const Timeline& timeline) {
  std::vector<std::vector<Time>> durations(timeline.kernel_names.size());
  for (const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::copy) durations[work.name].push_back(work.span.length());
  }
  std::vector<KernelRow> table;
  for (size_t name = 0; name < durations.size(); ++name) {
    std::vector<Time>& calls = durations[name];
    if (calls.empty()) continue;
    const Time middle = median(calls);
    const auto [shortest, longest] = std::minmax_element(calls.begin(), calls.end());
    table.push_back({timeline.kernel_names[name], calls.size(),
                     std::accumulate(calls.begin(), calls.end(), Time(0)), *shortest, middle, *longest});
  }
  std::sort(table.begin(), table.end(), [](const KernelRow& a, const KernelRow& b) {
    return std::tie(b.total, a.name) < std::tie(a.total, b.name);
  });
  return table;
}

Time median(std::vector<Time>& times) {
  const auto middle = times.begin() + static_cast<ptrdiff_t>((times.size() - 1) / 2);
  std::nth_element(times.begin(), middle, times.end());
  return *middle;
}

}  // namespace gpu_profile
