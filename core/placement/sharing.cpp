#include "core/placement/sharing.hpp"

#include <map>

namespace gpu_profile {
namespace {

// The numbers of the cores that each task's CPUs belong to.
std::vector<CpuList> as_cores(const Machine& machine, const std::vector<CpuList>& tasks) {
  std::map<int, int> core_of;
  for (size_t core = 0; core < machine.cores.size(); ++core) {
    for (const int cpu : machine.cores[core]) core_of[cpu] = static_cast<int>(core);
  }
  std::vector<CpuList> all;
  for (const CpuList& cpus : tasks) {
    CpuList& cores = all.emplace_back();
    for (const int cpu : cpus) {
      if (core_of.contains(cpu)) cores.push_back(core_of.at(cpu));
    }
    std::sort(cores.begin(), cores.end());
    cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  }
  return all;
}

size_t count_distinct(const std::vector<CpuList>& tasks) {
  CpuList all;
  for (const CpuList& units : tasks) all = either(all, units);
  return all.size();
}

bool brings_together(const std::vector<CpuList>& before, const std::vector<CpuList>& after, bool has_room) {
  for (size_t task = 0; task < after.size(); ++task) {
    if (after[task] == before[task]) continue;
    for (size_t other = 0; other < after.size(); ++other) {
      if (other == task || both(after[task], after[other]).empty()) continue;
      if (has_room || both(before[task], before[other]).empty()) return true;
    }
  }
  return false;
}

}  // namespace

bool adds_sharing(const Machine& machine, const std::vector<CpuList>& before,
                  const std::vector<CpuList>& after, size_t cpus_per_task) {
  const std::vector<CpuList> cores_before = as_cores(machine, before);
  const size_t cpus = std::max<size_t>(count_distinct(before), 1);
  const size_t cores = count_distinct(cores_before);
  const size_t cores_per_task = (cpus_per_task * cores + cpus - 1) / cpus;
  return brings_together(before, after, cpus >= before.size() * cpus_per_task) ||
         brings_together(cores_before, as_cores(machine, after), cores >= before.size() * cores_per_task);
}

}  // namespace gpu_profile
