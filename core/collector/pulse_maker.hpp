// Makes pulses that fit into a message, and keeps a bounded backlog of what has not been sent.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "core/collector/pulse_parts.hpp"

namespace gpu_profile {

class PulseMaker {
 public:
  // Beyond this many, steps are merged and the oldest looks are dropped.
  static constexpr size_t most_steps = 128, most_looks = 64;

  // `send` returns whether the pulse has gone. If not, the next one has its steps and looks too.
  void beat(Time now, PulseParts parts, const std::function<bool(const Pulse&)>& send);

 private:
  void merge_steps();
  // Returns how many of the looks have found room.
  size_t add_looks(Pulse& pulse);

  uint32_t numbering_ = 0;
  std::optional<AllocatorTotals> allocator_;  // of the pulses that have not gone
  std::vector<PulsedStep> steps_;
  std::deque<PulsedLook> looks_;
  std::unordered_map<uint64_t, uint32_t> places_;  // of the stacks that the agent has, by their hash
};

}  // namespace gpu_profile
