// What each of the program's threads has launched and waited for. A thread writes only its own tally, so
// counting takes neither a lock nor an atomic operation.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "core/recording/ticks.hpp"

namespace gpu_profile {

// A counter that one thread at a time writes, and any may read. A reader sees several of them change in the
// order in which they were written.
class OwnCount {
 public:
  [[nodiscard]] uint64_t get() const { return value_.load(std::memory_order_acquire); }
  void set(uint64_t value) { value_.store(value, std::memory_order_release); }
  void add(uint64_t more) { set(value_.load(std::memory_order_relaxed) + more); }

 private:
  std::atomic<uint64_t> value_{0};
};

// When a thread ends, another takes over its tally and counts on.
struct alignas(64) ThreadTally {
  OwnCount launches;
  OwnCount is_launching;
  OwnCount other_progress;                  // waits that have returned, and calls of NCCL and MPI
  OwnCount waited;                          // in ticks
  OwnCount waits_since;                     // 0 outside a wait
  std::atomic<const void*> owner{nullptr};  // its thread pointer
  std::atomic<uint32_t> thread{0};
  std::atomic<bool> is_autograd{false};
};

// Null until the thread first counts something.
inline constinit thread_local ThreadTally* tally_of_thread = nullptr;

// If more threads than this use CUDA at once, the rest share the last, and may lose some of their counts.
inline constinit std::array<ThreadTally, 256> all_tallies{};

ThreadTally& find_or_claim_tally();

// A library reaches its thread-local variables through the dynamic loader, which costs each launch a call and
// several cache lines. So the first two threads, mostly the main one and autograd's, are found without it.
[[gnu::always_inline]] inline ThreadTally& own_tally() {
  const void* const self = __builtin_thread_pointer();
  ThreadTally& likely = all_tallies[all_tallies[0].owner.load(std::memory_order_relaxed) == self ? 0 : 1];
  return likely.owner.load(std::memory_order_relaxed) == self ? likely : find_or_claim_tally();
}

// All that have ever been claimed.
std::span<ThreadTally> thread_tallies();

struct ProcessTally {
  uint64_t launches = 0;
  uint64_t of_busiest_thread = 0;
  Ticks waited = 0;  // by the threads that launch, since a helper's waits hold nothing up
};
ProcessTally process_tally();

// Whether that thread, or one that launches, is in a call that waits for the GPU.
bool waits_for_gpu(uint32_t thread);

// PyTorch runs a backward pass on a thread of its own, on the streams of the forward pass.
bool is_autograd_thread();

}  // namespace gpu_profile
