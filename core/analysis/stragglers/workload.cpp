#include "core/analysis/stragglers/workload.hpp"

#include "core/base/statistics.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The costliest hold nearly all the time, and each rank sends them.
constexpr size_t most_configs = 256, most_used_communicators = 16;

KernelUse use_of_kernel(const std::string& name) {
  const KernelRole role = role_of_kernel(name);
  if (role.updates_weights) return KernelUse::optimizer;
  if (role.is_attention) return KernelUse::attention;
  return has_any(lower_case(name), {"gemm", "nvjet", "xmma", "cutlass", "matmul", "convol", "cijk_"})
             ? KernelUse::product
             : KernelUse::other;
}

uint64_t threads_of_config(const WorkConfig& config) {
  return std::max<uint64_t>(config.merged > 0 ? config.bytes : config.launch.threads(), 1);
}

void add_traffic(const Collectives& collectives, const StepGrid& grid, Workload& workload) {
  std::map<uint64_t, MatchedTraffic> uses;
  for (const Collective& collective : collectives.all) {
    if (!grid.compared().holds(collective.span.end) || grid.between.holds(collective.last_arrival)) continue;
    const uint64_t bytes = collective.is_first_part ? collective.bus_bytes : 0;
    ++workload.collectives;
    workload.bus_bytes += bytes;
    workload.sends |= collective.point_to_point;
    if (collective.work == no_index) continue;
    if (!collective.matched || collective.communicator == 0) {
      ++workload.doubtful;
      continue;
    }
    MatchedTraffic& use = uses[collective.communicator];
    use = {collective.communicator, use.calls + 1, use.bytes + bytes,
           use.transfer + collective.transferring().length()};
  }
  for (const auto& [communicator, use] : uses) workload.communicators.push_back(use);
  std::stable_sort(workload.communicators.begin(), workload.communicators.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  workload.communicators.resize(std::min(uses.size(), most_used_communicators));
}

}  // namespace

void WorkloadSums::add(const Timeline& piece) {
  for (const WorkConfig& config : std::span(piece.configs).subspan(by_config_.size())) {
    const auto [known, is_new] = by_name_.try_emplace(config.name);
    const std::string& name = piece.names[config.name];
    if (is_new) known->second = {{}, static_cast<uint32_t>(recording::checksum(name)), use_of_kernel(name)};
    by_config_.push_back(known->second);
  }
  size_t cell = grid_.first_compared;
  for (const Interval compared = grid_.compared(); const GpuWork& work : piece.work) {
    if (!compared.holds(work.span.start) || grid_.between.holds(work.span.start)) continue;
    ConfigTotal& total = by_config_[work.config];
    total.sum += {1, work.span.length()};
    if (work.kind != WorkKind::compute) continue;
    while (cell + 1 < grid_.end_compared && grid_.edges[cell + 1] <= work.span.start) ++cell;
    cells_[cell].threads += threads_of_config(piece.configs[work.config]);
    if (total.use == KernelUse::optimizer) cells_[cell].fixed += work.span.length();
  }
}

Workload WorkloadSums::finish(const Timeline& last_piece, const Collectives& collectives) && {
  Workload workload{.cells = std::move(cells_)};
  std::map<Index, uint64_t> calls_by_name;
  std::vector<std::pair<uint64_t, ConfigTotal>> kernels;
  for (size_t index = 0; index < by_config_.size(); ++index) {
    const WorkConfig& config = last_piece.configs[index];
    const ConfigTotal& total = by_config_[index];
    if (config.kind == WorkKind::copy && config.from != recording::Memory::fill)
      workload.copied_bytes += config.bytes * total.sum.calls;
    if (config.kind != WorkKind::compute || total.sum.calls == 0) continue;
    if (total.use == KernelUse::optimizer)
      workload.fixed_threads += threads_of_config(config) * total.sum.calls;
    calls_by_name[config.name] += total.sum.calls;
    workload.has_sizes |= config.merged > 0 || config.launch.threads() > 1;
    const recording::LaunchConfig& launch = config.launch;
    kernels.emplace_back(hash_of({total.name, launch.grid_x, launch.grid_y, launch.grid_z, launch.block_x,
                                  launch.block_y, launch.block_z}),
                         total);
  }
  std::sort(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.sum.total, a.first) > std::pair(b.second.sum.total, b.first);
  });
  kernels.resize(std::min(kernels.size(), most_configs));
  for (const auto& [hash, total] : kernels) {
    const auto [known, is_new] = workload.configs.try_emplace(hash, total);
    if (!is_new) known->second.sum += total.sum;
  }
  for (const auto& [name, calls] : calls_by_name)
    workload.role += calls * 2 >= grid_.compared_steps() ? recording::checksum(last_piece.names[name]) : 0;
  add_traffic(collectives, grid_, workload);
  return workload;
}

WorkloadDifference compare_workloads(const Workload& own, const Workload& other) {
  WorkloadDifference difference;
  for (const auto& [hash, mine] : own.configs) {
    const auto theirs = other.configs.find(hash);
    if (theirs == other.configs.end()) continue;
    const auto common = static_cast<double>(std::min(mine.sum.calls, theirs->second.sum.calls));
    const auto common_part = [&](const KernelTotal& kernel) {
      return scaled(kernel.total, common / static_cast<double>(kernel.calls));
    };
    for (CommonTime* sum : {&difference.all, &difference.by_use[mine.use], &difference.by_name[mine.name]}) {
      sum->own += common_part(mine.sum);
      sum->other += common_part(theirs->second.sum);
    }
  }
  return difference;
}

}  // namespace gpu_profile
