// Where the tasks of a step on one node tell each other what Slurm gave them. Slurm tells a task only its
// own GPUs, and the order in which it hands them out depends on its release and on gres.conf.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/clock.hpp"
#include "core/placement/plan.hpp"

namespace gpu_profile {

struct TaskShare {
  CpuList cpus;
  GpuList gpus;  // empty if it sees none, or if their place in the machine is unknown

  bool operator==(const TaskShare&) const = default;
};

// Anonymous memory that is shared with the processes that are forked later, until they exec.
class Rendezvous {
 public:
  // Throws if there is no memory for it.
  explicit Rendezvous(size_t tasks);

  // Waits for the others, and returns all tasks' shares by their local ids. Either every task gets
  // them or none does, as when one has not arrived by another's deadline.
  std::optional<std::vector<TaskShare>> exchange(size_t task, const TaskShare& own, Deadline deadline);

  // For a task that will not arrive, so that the others do not wait for it.
  void cancel();

 private:
  struct TaskSlot;
  struct Unmap {
    size_t bytes;
    void operator()(void* memory) const;
  };

  size_t tasks_;
  std::unique_ptr<void, Unmap> memory_;
};

}  // namespace gpu_profile
