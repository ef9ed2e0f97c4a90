#include "core/analysis/stragglers/workload.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {

void add_steady_work(const Timeline& piece, const StepGrid& grid, std::vector<KernelTotal>& by_config) {
  by_config.resize(piece.configs.size());
  for (const Interval compared = grid.compared(); const GpuWork& work : piece.work) {
    if (compared.holds(work.span.start) && !grid.between.holds(work.span.start))
      by_config[work.config] += {1, work.span.length()};
  }
}

Workload workload_of(const Timeline& timeline, const std::vector<KernelTotal>& by_config,
                     const Collectives& collectives, const StepGrid& grid) {
  constexpr size_t most_configs = 256;  // the costliest hold nearly all the time, and each rank sends them
  Workload workload;
  std::map<Index, uint64_t> calls_by_name;
  std::vector<std::pair<uint64_t, KernelTotal>> kernels;
  for (size_t index = 0; index < by_config.size(); ++index) {
    const WorkConfig& config = timeline.configs[index];
    workload.copied_bytes += config.kind != WorkKind::copy || config.from == recording::Memory::fill
                                 ? 0
                                 : config.bytes * by_config[index].calls;
    if (config.kind != WorkKind::compute || by_config[index].calls == 0) continue;
    workload.threads += (config.merged > 0 ? config.bytes : config.launch.threads()) * by_config[index].calls;
    calls_by_name[config.name] += by_config[index].calls;
    workload.has_sizes |= config.merged > 0 || config.launch.threads() > 1;
    const recording::LaunchConfig& launch = config.launch;
    kernels.emplace_back(
        hash_of({recording::checksum(timeline.names[config.name]), launch.grid_x, launch.grid_y,
                 launch.grid_z, launch.block_x, launch.block_y, launch.block_z}),
        by_config[index]);
  }
  std::sort(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.total, a.first) > std::pair(b.second.total, b.first);
  });
  kernels.resize(std::min(kernels.size(), most_configs));
  for (const auto& [hash, total] : kernels) workload.configs[hash] += total;
  for (const auto& [name, calls] : calls_by_name)
    workload.role += calls * 2 >= grid.compared_steps() ? recording::checksum(timeline.names[name]) : 0;

  for (const Collective& collective : collectives.all) {
    if (!grid.compared().holds(collective.span.end) || grid.between.holds(collective.last_arrival)) continue;
    ++workload.collectives;
    workload.bus_bytes += collective.is_first_part ? collective.bus_bytes : 0;
    if (collective.matched && collective.work != no_index)
      workload.transfers[collective.communicator] += {1, collective.transferring().length()};
    workload.sends |= collective.point_to_point;
  }
  return workload;
}

WorkloadDifference compare_workloads(const Workload& own, const Workload& other) {
  std::map<uint64_t, std::pair<KernelTotal, KernelTotal>> both;
  for (const auto& [hash, total] : own.configs) both[hash].first = total;
  for (const auto& [hash, total] : other.configs) both[hash].second = total;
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
