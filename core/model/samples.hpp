// The samples of a rank's threads, which are the slices of Category::sample.
#pragma once

#include "core/model/stack.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

// What a thread was doing at the instant `span.start`; see recording::ThreadSample.
struct HostSample {
  Interval span;  // the time that it stands for
  Index thread = 0;
  Index stack = 0;  // in Timeline::stacks
  recording::ThreadState state = recording::ThreadState::unknown;
  uint8_t marks = 0;
  Index object = no_index;     // in Timeline::names
  double ran = 0, queued = 0;  // as parts of the time since its previous sample

  [[nodiscard]] bool has(uint8_t mark) const { return (marks & mark) != 0; }
};

// By start.
std::span<const Slice> sample_slices(const Timeline& timeline);
HostSample sample_of(const Timeline& timeline, const Slice& slice);

// The frames of a node of Timeline::stacks.
Stack stack_at(const Timeline& timeline, Index node);

// "waiting for a lock".
std::string state_text(recording::ThreadState state);

}  // namespace gpu_profile
