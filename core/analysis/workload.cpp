#include "core/analysis/workload.hpp"

#include "core/analysis/statistics.hpp"

namespace gpu_profile {

void add_steady_work(const Timeline& piece, const StepGrid& grid, std::vector<KernelTotal>& by_shape) {
  by_shape.resize(piece.shapes.size());
  for (const Interval steady = grid.steady(); const GpuWork& work : piece.work) {
    if (steady.holds(work.span.start)) by_shape[work.shape] += {1, work.span.length()};
  }
}

Workload workload_of(const Timeline& timeline, const std::vector<KernelTotal>& by_shape,
                     const Operations& operations, const StepGrid& grid) {
  constexpr size_t most_shapes = 256;
  Workload workload;
  std::map<Index, uint64_t> calls_by_name;
  std::vector<std::pair<uint64_t, KernelTotal>> kernels;
  for (size_t index = 0; index < by_shape.size(); ++index) {
    const WorkShape& shape = timeline.shapes[index];
    workload.copied_bytes += shape.kind != WorkKind::copy || shape.from == recording::Memory::fill
                                 ? 0
                                 : shape.bytes * by_shape[index].calls;
    if (shape.kind != WorkKind::compute || by_shape[index].calls == 0) continue;
    workload.threads += (shape.merged > 0 ? shape.bytes : shape.launch.threads()) * by_shape[index].calls;
    calls_by_name[shape.name] += by_shape[index].calls;
    const recording::Shape& launch = shape.launch;
    kernels.emplace_back(mixed({recording::checksum(timeline.names[shape.name]), launch.grid_x, launch.grid_y,
                                launch.grid_z, launch.block_x, launch.block_y, launch.block_z}),
                         by_shape[index]);
  }
  std::sort(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.total, a.first) > std::pair(b.second.total, b.first);
  });
  kernels.resize(std::min(kernels.size(), most_shapes));
  for (const auto& [hash, total] : kernels) workload.shapes[hash] += total;
  for (const auto& [name, calls] : calls_by_name)
    workload.role += calls * 2 >= grid.steady_steps() ? recording::checksum(timeline.names[name]) : 0;

  for (const Operation& operation : operations.all) {
    if (!grid.steady().holds(operation.span.end)) continue;
    ++workload.operations;
    workload.bus_bytes += operation.is_first_part ? operation.bus_bytes : 0;
    workload.sends |= operation.point_to_point;
  }
  return workload;
}

WorkloadDifference compare_workloads(const Workload& own, const Workload& other) {
  std::map<uint64_t, std::pair<KernelTotal, KernelTotal>> both;
  for (const auto& [hash, total] : own.shapes) both[hash].first = total;
  for (const auto& [hash, total] : other.shapes) both[hash].second = total;
  WorkloadDifference difference;
  for (const auto& [hash, totals] : both) {
    const uint64_t common = std::min(totals.first.calls, totals.second.calls);
    const auto common_part = [&](const KernelTotal& kernel) {
      return common == 0
                 ? Time(0)
                 : scaled(kernel.total, static_cast<double>(common) / static_cast<double>(kernel.calls));
    };
    const Time mine = common_part(totals.first);
    const Time theirs = common_part(totals.second);
    difference.slower += mine - theirs;
    difference.common += theirs;
    difference.different += totals.first.total - mine + totals.second.total - theirs;
  }
  return difference;
}

}  // namespace gpu_profile
