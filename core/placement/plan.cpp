#include "core/placement/plan.hpp"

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

// Whether moving a node's tasks would make them get in each other's way.
// `before` and `after` hold each task's CPUs. Two tasks may have a hardware thread, or a core, in common
// only if they had one before. Linux spreads tasks whose CPUs overlap, so they may also not be bound
// together while there is room for all to be apart.
bool adds_sharing(const Machine& machine, const std::vector<CpuList>& before,
                  const std::vector<CpuList>& after, size_t cpus_per_task) {
  const std::vector<CpuList> cores_before = as_cores(machine, before);
  const size_t cpus = std::max<size_t>(count_distinct(before), 1);
  const size_t cores = count_distinct(cores_before);
  const size_t cores_per_task = (cpus_per_task * cores + cpus - 1) / cpus;
  return brings_together(before, after, cpus >= before.size() * cpus_per_task) ||
         brings_together(cores_before, as_cores(machine, after), cores >= before.size() * cores_per_task);
}

bool slurm_bound_tasks_apart(const Allotment& allotment) {
  const auto& masks = allotment.task_cpus;
  return masks.size() == allotment.tasks &&
         std::any_of(masks.begin(), masks.end(), [&](const CpuList& mask) { return mask != masks[0]; });
}

// Task i gets the i-th GPU, unless Slurm has bound it far from that one and a near one is free.
std::vector<GpuList> one_gpu_for_each(const Machine& machine, const Allotment& allotment) {
  const size_t count = allotment.gpus.size();
  const size_t most_users = (allotment.tasks + count - 1) / count;
  const bool bound = slurm_bound_tasks_apart(allotment);
  std::vector<GpuList> chosen(allotment.tasks);
  std::vector<size_t> users(count);

  enum Demand { own_and_near, near, any };
  for (const Demand demand : {own_and_near, near, any}) {
    for (size_t task = 0; task < allotment.tasks; ++task) {
      if (!chosen[task].empty()) continue;
      std::optional<size_t> best;
      for (size_t step = 0; step < (demand == own_and_near ? 1 : count); ++step) {
        const size_t slot = (task + step) % count;
        const bool is_near =
            !bound || !both(allotment.task_cpus[task], machine.gpus[allotment.gpus[slot]].near).empty();
        if (users[slot] < most_users && (is_near || demand == any) && (!best || users[slot] < users[*best]))
          best = slot;
      }
      if (!best) continue;
      chosen[task] = {allotment.gpus[*best]};
      ++users[*best];
    }
  }
  return chosen;
}

std::vector<GpuList> choose_gpus(const Machine& machine, const Allotment& allotment) {
  std::vector<GpuList> chosen = allotment.task_gpus;
  if (chosen.size() != allotment.tasks) {
    chosen = allotment.tasks == 1 && !allotment.one_gpu_each ? std::vector<GpuList>{allotment.gpus}
                                                             : one_gpu_for_each(machine, allotment);
  }
  for (GpuList& gpus : chosen) {
    if (allotment.one_gpu_each && gpus.size() > 1) gpus.resize(1);
  }
  return chosen;
}

// Divides `pool` among `tasks` in runs of whole cores or, if cores are too few, of their threads.
void divide_cpus(const Machine& machine, const CpuList& pool, const std::vector<size_t>& tasks,
                 std::vector<TaskPlan>& plan) {
  std::vector<CpuList> units;
  for (const CpuList& core : machine.cores) {
    if (CpuList usable = both(core, pool); !usable.empty()) units.push_back(std::move(usable));
  }
  if (units.size() < tasks.size()) {
    std::vector<CpuList> threads;
    for (const CpuList& core : units) {
      for (const int cpu : core) threads.push_back({cpu});
    }
    units = std::move(threads);
  }
  for (size_t place = 0; place < tasks.size() && !units.empty(); ++place) {
    const size_t first = place * units.size() / tasks.size();
    const size_t end = std::max((place + 1) * units.size() / tasks.size(), first + 1);
    CpuList& cpus = plan[tasks[place]].cpus;
    for (size_t unit = first; unit < end; ++unit) cpus = either(cpus, units[unit]);
  }
}

void divide_near_cpus(const Machine& machine, const CpuList& allotted, const std::vector<CpuList>& near,
                      std::vector<TaskPlan>& plan) {
  // Tasks with the same CPUs near them share those. Small pools come first, so that a task whose
  // GPUs are near everything takes what the others leave.
  std::map<std::pair<size_t, CpuList>, std::vector<size_t>> groups;
  for (size_t task = 0; task < near.size(); ++task) {
    const CpuList& pool = near[task].empty() ? allotted : near[task];
    groups[{pool.size(), pool}].push_back(task);
  }
  CpuList taken;
  for (const auto& [key, tasks] : groups) {
    const CpuList left = without(key.second, taken);
    divide_cpus(machine, left.empty() ? key.second : left, tasks, plan);
    taken = either(taken, key.second);
  }
}

// Tops tasks up to `wanted` CPUs: from those that nobody has, then from tasks that have more than
// that, and in the end by sharing.
void top_up(const Machine& machine, const CpuList& allotted, size_t wanted, std::vector<TaskPlan>& plan) {
  std::vector<int> by_core;
  for (const CpuList& core : machine.cores) {
    for (const int cpu : both(core, allotted)) by_core.push_back(cpu);
  }
  const auto holds = [](const TaskPlan& task, int cpu) {
    return std::binary_search(task.cpus.begin(), task.cpus.end(), cpu);
  };
  enum Source { unused, surplus, shared };
  for (const Source source : {unused, surplus, shared}) {
    for (TaskPlan& task : plan) {
      for (const int cpu : by_core) {
        if (task.cpus.size() >= wanted) break;
        const auto holder =
            std::find_if(plan.begin(), plan.end(), [&](const TaskPlan& other) { return holds(other, cpu); });
        if (holder != plan.end() && source == surplus && holder->cpus.size() > wanted) {
          holder->cpus = without(holder->cpus, {cpu});
        } else if (holder != plan.end() && source != shared) {
          continue;
        }
        task.cpus = either(task.cpus, {cpu});
      }
    }
  }
}

bool has_cpus_outside(const CpuList& cpus, const CpuList& near) {
  return !near.empty() && !without(cpus, near).empty();
}

// If too few cores are near the GPUs for all the tasks, two tasks may still gain by swapping their CPUs.
std::vector<CpuList> swap_cpus(const Machine& machine, const std::vector<CpuList>& before,
                               const std::vector<CpuList>& near, size_t cpus_per_task) {
  std::vector<CpuList> cpus = before;
  for (size_t task = 0; task < cpus.size(); ++task) {
    for (size_t other = 0; other < cpus.size() && has_cpus_outside(cpus[task], near[task]); ++other) {
      if (cpus[other].size() != cpus[task].size() || has_cpus_outside(cpus[other], near[task]) ||
          (!near[other].empty() && without(cpus[other], near[other]).empty()) ||
          both(cpus[task], near[other]).size() < both(cpus[other], near[other]).size())
        continue;
      std::swap(cpus[task], cpus[other]);
      if (adds_sharing(machine, before, cpus, cpus_per_task)) std::swap(cpus[task], cpus[other]);
      // Each task gets one try, because a node may have hundreds of tasks, and the job waits.
      break;
    }
  }
  return cpus;
}

void move_near(const Machine& machine, const CpuList& allotted, const std::vector<CpuList>& before,
               const std::vector<CpuList>& near, size_t cpus_per_task, std::vector<TaskPlan>& plan) {
  divide_near_cpus(machine, allotted, near, plan);
  top_up(machine, allotted, cpus_per_task, plan);
  std::vector<CpuList> after;
  bool displaces = false;
  for (size_t task = 0; task < plan.size(); ++task) {
    after.push_back(plan[task].cpus);
    displaces |= has_cpus_outside(after[task], near[task]) && !has_cpus_outside(before[task], near[task]);
  }
  if (!displaces && !adds_sharing(machine, before, after, cpus_per_task)) return;
  after = swap_cpus(machine, before, near, cpus_per_task);
  for (size_t task = 0; task < plan.size(); ++task) {
    plan[task].cpus = after[task];
    if (after[task] == before[task] && has_cpus_outside(after[task], near[task]))
      plan[task].why_not_moved = "near its GPU it would have to share cores with other tasks";
  }
}

std::vector<int> memory_near(const Machine& machine, const CpuList& cpus) {
  std::vector<int> nodes;
  for (const Machine::Memory& memory : machine.memories) {
    if (!both(memory.near, cpus).empty()) nodes.push_back(memory.node);
  }
  std::sort(nodes.begin(), nodes.end());
  return nodes;
}

}  // namespace

std::vector<TaskPlan> plan_placement(const Machine& machine, const Allotment& allotment) {
  const CpuList allotted = both(allotment.cpus, machine.cpus());
  std::vector<TaskPlan> plan(allotment.tasks);
  std::vector<CpuList> near(allotment.tasks);
  const bool bound = slurm_bound_tasks_apart(allotment);
  bool well_placed = bound;

  if (!allotment.gpus.empty()) {
    const std::vector<GpuList> gpus = choose_gpus(machine, allotment);
    for (size_t task = 0; task < plan.size(); ++task) {
      plan[task].gpus = gpus[task];
      for (const size_t gpu : gpus[task])
        near[task] = either(near[task], both(machine.gpus[gpu].near, allotted));
      well_placed = well_placed && !has_cpus_outside(allotment.task_cpus[task], near[task]);
    }
  }

  const std::vector<CpuList> before = bound ? allotment.task_cpus : std::vector(plan.size(), allotted);
  if (well_placed || allotment.gpus.empty()) {
    for (size_t task = 0; task < plan.size(); ++task) plan[task].cpus = before[task];
  } else {
    move_near(machine, allotted, before, near, allotment.cpus_per_task, plan);
  }
  for (size_t task = 0; task < plan.size(); ++task) {
    const CpuList near_own = both(plan[task].cpus, near[task]);
    plan[task].numa = memory_near(machine, near_own.empty() ? plan[task].cpus : near_own);
  }
  return plan;
}

}  // namespace gpu_profile
