// A sample of the times at which a trace met the other ranks, by which its wall clock is checked.
#pragma once

#include <map>
#include <string_view>

#include "core/import/wall_clocks.hpp"

namespace gpu_profile::kineto {

using importing::Meetings;
using importing::Span;
using importing::TraceMeetings;

// Takes NCCL's kernels in the order of their launches.
class MeetingSampler {
 public:
  // See Trace::steps.
  explicit MeetingSampler(const std::map<int, int64_t>& steps);

  void add_kernel(int64_t launched, Span span);
  // One with no `sequence` is known by its place in its step.
  void add_collective(std::optional<int64_t> launched, Span span, std::string_view call, uint64_t group,
                      std::optional<int64_t> sequence);
  TraceMeetings finish() &&;

 private:
  [[nodiscard]] std::optional<uint64_t> step_at(int64_t time) const;

  std::map<int64_t, uint64_t> steps_;  // by start
  Meetings of_steps_;
  std::map<uint64_t, Meetings> of_groups_;
  std::map<uint64_t, uint64_t> counts_;  // by group, call and step
};

}  // namespace gpu_profile::kineto
