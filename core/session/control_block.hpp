// What an agent and the collectors of its node share and say to each other.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/base/descriptor.hpp"
#include "core/session/window_plan.hpp"

namespace gpu_profile {

// The end of a WindowPlan, on one host's monotonic clock.
struct Schedule {
  Window latest{0, {never, never}};  // its index is 0 if there is none
  Window before{0, {never, -never}};
  bool is_final = false;  // no window follows the latest
  bool armed = false;     // some rank expects to raise the start trigger soon
};

// `ahead` is that clock minus the plan's.
Schedule schedule_of(const WindowPlan& plan, Time ahead);

// Written by the agent, read by collectors.
class ControlBlock {
 public:
  void publish(const Schedule& schedule);
  // Nothing before the first, or while one is being written.
  [[nodiscard]] std::optional<Schedule> schedule() const;

  std::atomic<bool> finishing;  // the job has ended: write out what is left, and hang up

 private:
  using Words = std::array<uint64_t, sizeof(Schedule) / sizeof(uint64_t)>;
  std::atomic<uint64_t> version_;  // odd while the words change
  std::array<std::atomic<uint64_t>, std::tuple_size_v<Words>> words_;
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

// The values of the field "type" in messages at Endpoint::collectors.
namespace collector_message {
// To a collector when it connects, with the block's descriptor, and with a field "frames" if the agent wants
// those messages.
inline constexpr const char* control = "control";
// From a collector that needs a file for its recording, and back with its descriptor or a field
// "error". The agent makes the file because a container may hide the folder.
inline constexpr const char* recording = "recording";
// From a collector, of the window in the field "window": it opens, or it closes for the StopCause in
// "cause", at the field "time"; its start is near; all that this process has of it is written.
inline constexpr const char* open = "open";
inline constexpr const char* close = "close";
inline constexpr const char* arm = "arm";
inline constexpr const char* written = "written";
// From a collector that has begun its recording, with its fact::process_id in the field "id".
inline constexpr const char* records = "records";
// From a collector just before it hangs up, with the field "code" if its process exits.
inline constexpr const char* leaves = "leaves";
// From a collector that cannot record: fields "kind" and "text".
inline constexpr const char* problem = "problem";
// From a collector whose process has opened a GPU, and again when they change: its rank_claims, and the
// fields "pid", "parent", "pci" and "worked".
inline constexpr const char* identity = "identity";
// To a collector that has told its identity, with an empty file for the looks that look_format.hpp describes,
// and back once they are in it. Both have the same field "id".
inline constexpr const char* look = "look";
// From a collector that has told its identity, every pulse_period; see pulse.hpp.
inline constexpr const char* pulse = "pulse";
// From a collector in a container, as it records frames that are new. The field "frames" has a line for each:
// its address in hexadecimal, its build id and its file, with a tab between them. A Python frame has only a
// file.
inline constexpr const char* frames = "frames";
}  // namespace collector_message

// One of the four about a window.
Fields window_message(const char* type, uint32_t window, Time time = {}, recording::StopCause cause = {});
uint32_t window_in(const Fields& message);

// Takes an `open` or a `close` into a plan whose clock is `ahead` behind the message's.
void apply_window_message(const Fields& message, Time ahead, WindowPlan& plan);

}  // namespace gpu_profile
