// For a rank that --gpu-profile-ranks leaves out: computing kernels that follow each other closely
// become one row, which keeps their number, their size and their time.
#pragma once

#include <map>
#include <vector>

#include "core/recording/dictionary.hpp"

namespace gpu_profile {

class KernelRuns {
 public:
  explicit KernelRuns(recording::Batch& batch) : batch_(batch) {}

  // Adds the kernel to the batch, as part of the last row of its stream if it can.
  void add(const recording::GpuEvent& kernel, uint64_t threads);
  // Other work in the stream keeps its own row.
  void interrupt(recording::Id stream) { last_.erase(stream); }

  // Takes the launches of the merged kernels out of the batch, which is then written.
  void end_batch();

 private:
  struct Run {
    size_t row;
    recording::Ticks end;
  };

  recording::Batch& batch_;
  std::map<recording::Id, Run> last_;  // by stream
  std::vector<uint32_t> merged_;       // correlation ids
};

}  // namespace gpu_profile
