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

HostSample sample_of(const Timeline& timeline, const Slice& slice);

// A node of Timeline::stacks and its callers, the outermost first; and their frames.
std::vector<Index> nodes_of_stack(const Timeline& timeline, Index node);
Stack stack_at(const Timeline& timeline, Index node);

// "waiting for a lock".
std::string state_text(recording::ThreadState state);

}  // namespace gpu_profile
