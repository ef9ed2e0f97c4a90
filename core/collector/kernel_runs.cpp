#include "core/collector/kernel_runs.hpp"

#include <algorithm>

namespace gpu_profile {

void KernelRuns::add(const recording::GpuEvent& kernel, uint64_t threads) {
  // In ticks, of which there are one to four in a nanosecond.
  constexpr recording::Ticks longest_gap = 300'000;
  constexpr recording::Ticks longest_run = 10'000'000;
  std::vector<recording::Kernel>& rows = batch_.rows<recording::Kernel>();
  const auto last = last_.find(kernel.stream);
  if (last == last_.end() || kernel.start > last->second.end + longest_gap ||
      kernel.start - rows[last->second.row].start > longest_run) {
    last_[kernel.stream] = {rows.size(), kernel.start + kernel.duration};
    return rows.push_back({kernel, 0, 1, threads});
  }
  recording::Kernel& run = rows[last->second.row];
  run.duration += kernel.duration;
  run.threads += threads;
  ++run.merged;
  last->second.end = kernel.start + kernel.duration;
  if (kernel.graph == 0) merged_.push_back(kernel.correlation);
}

void KernelRuns::end_batch() {
  std::sort(merged_.begin(), merged_.end());
  std::erase_if(batch_.rows<recording::CudaCall>(), [&](const recording::CudaCall& call) {
    return std::binary_search(merged_.begin(), merged_.end(), call.correlation);
  });
  merged_.clear();
  last_.clear();
}

}  // namespace gpu_profile
