// Which GPUs, CPUs and memory each task of a node gets. A pure function: every task works out the
// same plan, and takes its own part.
#pragma once

#include <string>
#include <vector>

#include "core/placement/machine.hpp"

namespace gpu_profile {

// Indices into Machine::gpus.
using GpuList = std::vector<size_t>;

// What Slurm gave the step on one node.
struct Allotment {
  size_t tasks = 1;
  size_t cpus_per_task = 1;
  CpuList cpus;
  GpuList gpus;                    // in the order in which CUDA numbers them
  std::vector<CpuList> task_cpus;  // where Slurm has bound each task; empty if it has not
  std::vector<GpuList> task_gpus;  // with --gpus-per-task or --gpu-bind; empty if all see the same
  bool one_gpu_each = false;       // else a node's only task, such as torchrun, keeps them all
};

struct TaskPlan {
  GpuList gpus;
  CpuList cpus;
  std::vector<int> numa;
  std::string why_not_moved;  // why it keeps CPUs that may be far from its GPUs; empty if it need not
};

// One entry for each task. It stays inside the allotted CPUs, and gives each task `cpus_per_task`
// of them where there are that many. Tasks keep the CPUs that they have if there is no GPU, or if
// moving them near their GPUs would make them share cores.
std::vector<TaskPlan> plan_placement(const Machine& machine, const Allotment& allotment);

}  // namespace gpu_profile
