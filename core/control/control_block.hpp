// What an agent and the collectors of its node share and say to each other.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/os/descriptor.hpp"

namespace gpu_profile {

// Written by the agent, read by collectors. Times are nanoseconds on the node's monotonic clock.
struct ControlBlock {
  std::atomic<int64_t> start_ns;
  std::atomic<int64_t> stop_ns;
  std::atomic<bool> window_known;  // the two above are valid
  std::atomic<bool> finishing;     // the job has ended: write out what is left, and hang up
};

// A control block in memory that has no name, and is shared by passing its descriptor.
class SharedControlBlock {
 public:
  // A new block. Throws if it cannot be made.
  SharedControlBlock();
  // The agent's block, to read only. Throws if it cannot be mapped.
  explicit SharedControlBlock(Descriptor memory);

  ControlBlock* operator->() const { return block_.get(); }
  [[nodiscard]] int descriptor() const { return memory_.get(); }

 private:
  struct Unmap {
    void operator()(ControlBlock* block) const;
  };
  void map(int protection);

  Descriptor memory_;
  std::unique_ptr<ControlBlock, Unmap> block_;
};

// The values of the field "type" in messages at Door::collectors.
namespace collector_message {
// To a collector when it connects, with the block's descriptor.
inline constexpr const char* control = "control";
// From a collector that needs a recording, and back with its descriptor or a field "error". The
// agent makes the file because a container may hide the folder.
inline constexpr const char* recording = "recording";
// From a collector that raised the start trigger at the field "time".
inline constexpr const char* triggered = "triggered";
// From a collector whose recording is full since the field "time".
inline constexpr const char* full = "full";
// From a collector that cannot record: fields "kind" and "text".
inline constexpr const char* problem = "problem";
}  // namespace collector_message

}  // namespace gpu_profile
