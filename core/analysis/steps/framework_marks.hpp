// Loops from the ranges that PyTorch marks by itself.
#pragma once

#include "core/analysis/steps/sequence.hpp"

namespace gpu_profile {

// Instants on the host at which a step may end, in order.
struct Marks {
  std::vector<Time> instants;
  std::string range;  // the name of the last one's
};

struct FrameworkMarks {
  Marks updates;  // an optimizer has made its step
  Marks batches;  // a thread that launches work asks its DataLoader for the next
};

FrameworkMarks framework_marks(const Timeline& timeline);

// Nothing if the updates are not of the whole loop, as those before the capture of a CUDA graph are not.
std::optional<Loop> loop_of_updates(const Sequence& sequence, const Marks& updates);

// Nothing for a program that trains, where a step may have several batches.
std::optional<Loop> loop_of_batches(const Sequence& sequence, const Marks& batches);

}  // namespace gpu_profile
