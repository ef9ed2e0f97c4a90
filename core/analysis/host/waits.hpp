// The calls in which the host waits for the GPU, or for the driver's allocator.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

// The time for which the host waited for a copy, as it does in .item(). Nothing if it went on at once.
std::optional<Interval> wait_for_copy(const Timeline& piece, const GpuWork& copy);

// What the calls of some threads are during a gap.
struct CallsInGap {
  std::vector<Interval> allocating;  // cut to the gap
  // The call that was waiting for the GPU as the gap began, or null. Freeing memory waits for it too.
  const Slice* waiting = nullptr;
  bool waits_to_free = false;
};

class CallFinder {
 public:
  // `launch` ends the gap. The result lasts until the next call.
  const CallsInGap& find(const Timeline& piece, Interval gap, Index launch, Index other_thread);

 private:
  enum class Role : uint8_t { other, synchronises, allocates };

  std::vector<Role> roles_;  // by name
  CallsInGap found_;
};

}  // namespace gpu_profile
