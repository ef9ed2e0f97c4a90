// From what Slurm tells a task to that task's part of the plan.
#pragma once

#include "core/placement/rendezvous.hpp"
#include "core/placement/visible_gpus.hpp"

namespace gpu_profile {

struct SlurmTask {
  size_t local_id = 0;
  size_t cpus_per_task = 1;
  CpuList cpus;  // where it runs now
  std::vector<VisibleGpu> visible;
};

// What it tells the node's other tasks.
TaskShare share_of(const SlurmTask& task);

struct TaskPlacement {
  CpuList allotted;
  TaskPlan plan;
  size_t device = 0;  // the CUDA index of its first GPU
  std::string device_name;
};

// `shares` are those of all the node's tasks; without them the task stays where it is.
// Nothing if it sees no GPU.
std::optional<TaskPlacement> place_task(const Machine& machine, const SlurmTask& task,
                                        const std::optional<std::vector<TaskShare>>& shares,
                                        bool one_gpu_each);

}  // namespace gpu_profile
