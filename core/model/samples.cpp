#include "core/model/samples.hpp"

namespace gpu_profile {
namespace {

// No collector records a deeper stack, and a forged recording must not make each one take millions of steps.
constexpr size_t most_frames_of_stack = 1024;

}  // namespace

HostSample sample_of(const Timeline& timeline, const Slice& slice) {
  if (slice.arguments == 0) return {slice.span, slice.thread};
  const auto value = [&](size_t place) { return timeline.argument_values[slice.arguments + place]; };
  return {slice.span,
          slice.thread,
          static_cast<Index>(value(0)),
          static_cast<recording::ThreadState>(value(1)),
          static_cast<uint8_t>(value(2)),
          timeline.names[value(3)].empty() ? no_index : static_cast<Index>(value(3)),
          static_cast<double>(value(4)) / 10,
          static_cast<double>(value(5)) / 10};
}

std::vector<Index> nodes_of_stack(const Timeline& timeline, Index node) {
  std::vector<Index> nodes;
  for (; node != 0 && nodes.size() < most_frames_of_stack; node = timeline.stacks[node].caller)
    nodes.push_back(node);
  std::reverse(nodes.begin(), nodes.end());
  return nodes;
}

Stack stack_at(const Timeline& timeline, Index node) {
  Stack stack;
  for (const Index each : nodes_of_stack(timeline, node)) {
    const StackNode& frame = timeline.stacks[each];
    stack.push_back(
        {timeline.names[frame.function], timeline.names[frame.file], frame.line, frame.is_native});
  }
  return stack;
}

std::string state_text(recording::ThreadState state) {
  constexpr std::array texts{"in an unknown state",
                             "running",
                             "waiting for I/O",
                             "waiting for a lock",
                             "asleep",
                             "waiting for the GIL",
                             "waiting for a child process",
                             "waiting in a driver"};
  const auto place = static_cast<size_t>(state);
  return texts.at(place < texts.size() ? place : 0);
}

}  // namespace gpu_profile
