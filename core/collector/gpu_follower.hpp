// Binds a process again, all its threads, to the GPUs that it really uses. The plugin can only
// guess those, and under a launcher such as torchrun one task holds many processes.
#pragma once

#include <optional>
#include <vector>

#include "core/recording/records.hpp"
#include "core/session/placement_note.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

class GpuFollower {
 public:
  // Reads the environment, so it must be made on one of the program's threads.
  explicit GpuFollower(const Session& session);

  // Returns the process's new CPUs if it moved. Threads that the program has bound stay where they are.
  std::optional<std::vector<int>> follow(const std::vector<recording::Device>& in_use);

 private:
  std::vector<int> cpus_;  // of the threads that are ours to move
  PlacementNote task_;
  size_t min_cpus_ = 1;
  bool enabled_ = false;
};

// After a move away from the memory that the task preferred, makes the calling thread allocate
// where it runs. Linux lets a thread change only its own policy.
void drop_stale_memory_preference();

}  // namespace gpu_profile
