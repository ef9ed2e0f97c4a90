#include "core/placement/task.hpp"

namespace gpu_profile {
namespace {

// It uses nothing but the shares, so that every task arrives at the same allotment.
Allotment allotment_of(const std::vector<TaskShare>& shares) {
  Allotment allotment;
  allotment.tasks = shares.size();
  allotment.gpus = shares[0].gpus;
  const bool see_the_same = std::all_of(shares.begin(), shares.end(),
                                        [&](const TaskShare& share) { return share.gpus == shares[0].gpus; });
  for (const TaskShare& share : shares) {
    allotment.cpus = either(allotment.cpus, share.cpus);
    allotment.task_cpus.push_back(share.cpus);
    if (!see_the_same) allotment.task_gpus.push_back(share.gpus);
  }
  return allotment;
}

// Null if a plan can be made.
const char* why_no_plan(const Machine& machine, const std::optional<std::vector<TaskShare>>& shares) {
  if (!shares) return "the node's other tasks did not say which CPUs and GPUs they have";
  for (const auto& [cpus, gpus] : *shares) {
    if (gpus.empty() || *std::max_element(gpus.begin(), gpus.end()) >= machine.gpus.size())
      return "it is not known which CPUs are near the GPU of each of the node's tasks";
  }
  return nullptr;
}

}  // namespace

TaskShare share_of(const SlurmTask& task) {
  TaskShare share{task.cpus, {}};
  for (const VisibleGpu& visible : task.visible) {
    if (!visible.gpu) return {task.cpus, {}};
    share.gpus.push_back(*visible.gpu);
  }
  return share;
}

std::optional<TaskPlacement> place_task(const Machine& machine, const SlurmTask& task,
                                        const std::optional<std::vector<TaskShare>>& shares,
                                        bool one_gpu_each) {
  if (task.visible.empty()) return std::nullopt;
  TaskPlacement placement{task.cpus, {{}, task.cpus, {}, {}}, task.local_id % task.visible.size(), {}};
  if (const char* cause = why_no_plan(machine, shares)) {
    placement.plan.why_not_moved = cause;
  } else if (shares) {
    Allotment allotment = allotment_of(*shares);
    allotment.cpus_per_task = task.cpus_per_task;
    allotment.one_gpu_each = one_gpu_each;
    placement.allotted = allotment.cpus;
    placement.plan = plan_placement(machine, allotment).at(task.local_id);
    // The MIG instances of one GPU have the same index in the plan, so the task keeps the instance that its
    // local id chose.
    const GpuList& own = shares->at(task.local_id).gpus;
    if (const size_t first = placement.plan.gpus[0]; own.at(placement.device) != first)
      placement.device = static_cast<size_t>(std::find(own.begin(), own.end(), first) - own.begin());
  }
  placement.device_name = task.visible.at(placement.device).name;
  return placement;
}

}  // namespace gpu_profile
