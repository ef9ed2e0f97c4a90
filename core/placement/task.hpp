// From what Slurm tells a task to that task's part of the plan.
#pragma once

#include "core/placement/user_binding.hpp"
#include "core/placement/visible_gpus.hpp"

namespace gpu_profile {

struct SlurmTask {
  size_t local_id = 0;
  size_t local_count = 1;
  size_t cpus_per_task = 1;
  CpuList cpus;           // where it runs now
  std::string step_gpus;  // SLURM_STEP_GPUS of the whole step, before --gpus-per-task narrowed it
  VariableLookup variable;
};

struct TaskPlacement {
  CpuList allotted;
  TaskPlan plan;      // with no GPU if it has none, or if their place in the machine is unknown
  size_t device = 0;  // the CUDA index of its first GPU
  std::string device_name;
};

// Nothing if the task sees no GPU.
std::optional<TaskPlacement> place_task(const Machine& machine, const std::vector<DriverInfo>& driver,
                                        const SlurmTask& task, bool one_gpu_each);

}  // namespace gpu_profile
