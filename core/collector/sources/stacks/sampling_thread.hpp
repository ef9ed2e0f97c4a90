// The thread that samples. It sends no signal, and takes no lock of the program's, of Python's or of the
// dynamic loader's. The recording thread steers it, and takes its looks.
#pragma once

#include <atomic>
#include <mutex>

#include "core/base/fields.hpp"
#include "core/collector/cuda_thread.hpp"
#include "core/collector/doorbell.hpp"
#include "core/collector/pulse_parts.hpp"
#include "core/collector/sources/python/find_python.hpp"
#include "core/collector/sources/stacks/kept_look.hpp"

namespace gpu_profile {

class ThreadWatch;

// The looks of one tick.
struct SampledTick {
  recording::Ticks start = 0;
  std::vector<KeptLook> looks;
};

// It must never be destroyed.
class SamplingThread {
 public:
  struct Steering {
    bool is_on = false;
    // The period is at least this many times the usual one: because the program idles, and to save bytes.
    int64_t idle_stretch = 1, size_stretch = 1;
    std::vector<uint32_t> launchers{};
    uint32_t driver = 0;  // unless it is 0, that thread is looked at for the pulse, also while this is off

    bool operator==(const Steering&) const = default;
  };

  // Inside cuInit. Throws if the thread cannot be started.
  SamplingThread(Time period, bool wants_native);

  void steer(const Steering& steering);
  void end();

  std::vector<SampledTick> take_ticks();
  std::vector<PulsedLook> take_pulsed_looks();
  // By their kind, what it has found that it cannot do.
  Fields problems();
  // Throws if the thread has failed.
  void check() { failure_.rethrow(); }

  std::optional<ThreadsNow> look_at_all(Time timeout);

 private:
  void run();
  SamplingRights find_rights(bool has_own_descriptors);
  void note_unread_python();
  void answer(ThreadWatch& threads, const Steering& steering);
  void hand_over(SampledTick tick);
  void hand_over_for_pulse(const KeptLook& look, Time now);

  const Time period_;
  const bool wants_native_;
  cpython::FoundPython python_ = cpython::find_python();

  Doorbell bell_, answer_bell_;
  std::atomic<bool> has_ended_{false};
  std::atomic<uint64_t> asked_{0}, answered_{0};
  PendingFailure failure_;

  std::mutex mutex_;  // for the rest; only our own threads take it
  Steering steering_;
  std::vector<SampledTick> ticks_;
  std::vector<PulsedLook> pulsed_looks_;
  size_t waiting_frames_ = 0;
  Fields problems_;
  ThreadsNow answer_;
};

}  // namespace gpu_profile
