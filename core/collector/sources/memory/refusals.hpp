// Brings the requests for memory that were refused into the recording, before the program dies of them.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "core/collector/callers.hpp"
#include "core/collector/doorbell.hpp"
#include "core/collector/recorder.hpp"
#include "core/collector/sources/memory/native_frames.hpp"
#include "core/collector/sources/python/own_stack.hpp"

namespace gpu_profile::memory {

struct Refusal {
  recording::FailedAllocation row;  // without its stacks
  cpython::StackId python = 0;
  NativeStack native{};
};

// A program may catch any number of refusals. The first few are stored, then the latest one after ever longer
// pauses, and the very last one.
class RefusalRation {
 public:
  static constexpr size_t stored_at_once = 32;
  static constexpr Time first_pause = 1s;

  // Returns whether the next `take` will have it.
  bool add(Refusal refusal, Time now);
  std::vector<Refusal> take(Time now, bool is_last);

 private:
  void pass_latest(Time now);

  std::vector<Refusal> due_;
  std::optional<Refusal> latest_;
  size_t passed_ = 0;
  Time pause_ = first_pause;
  Time next_ = -never;
};

class Refusals {
 public:
  explicit Refusals(bool reads_stacks) : reads_stacks_(reads_stacks) {}

  // On the thread that was refused. It adds the time, the thread, its stack and the GPU's use to `row`, and
  // waits briefly until that is written, since abort() runs no handler of ours.
  void add(recording::FailedAllocation row) noexcept;

  // On the recording thread, once the recorder is open.
  void drain(Recorder& recorder, NativeFrames& native, bool is_last);

 private:
  const bool reads_stacks_;
  std::mutex mutex_;  // over these two, and never over a wait
  RefusalRation ration_;
  uint64_t added_ = 0;
  std::atomic<uint64_t> written_{0};
  std::atomic<bool> has_waited_in_vain_{false};
  Doorbell written_bell_;
};

// As FailedAllocation has them. Outer frames are left out if the text would be long.
std::string stack_as_text(std::span<const SeenFrame> frames);

}  // namespace gpu_profile::memory
