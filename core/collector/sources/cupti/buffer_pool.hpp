// The buffers that CUPTI fills, on their way from it to the recording thread and back.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "core/recording/ticks.hpp"

namespace gpu_profile {

// Its lock is taken once for each buffer, never for each record, and never held over a CUPTI call.
class BufferPool {
 public:
  // Small, because CUPTI holds a buffer back until every record in it is complete.
  static constexpr size_t buffer_size = 256 << 10;

  // One loan of one buffer, the oldest first.
  struct Lent {
    Ticks since = 0;
    uint8_t* buffer = nullptr;

    bool operator<(const Lent& other) const {
      return std::tie(since, buffer) < std::tie(other.since, other.buffer);
    }
  };

  // It is all zeros. Never refuses while there is memory: that crashes CUPTI before 12.9.
  uint8_t* lend();

  // Queues a buffer that CUPTI has returned. Returns false if too many are waiting already; the
  // caller then counts what it drops, and calls recycle.
  bool queue(std::span<uint8_t> filled);

  // The oldest queued buffer, which the caller recycles when it has read it.
  std::optional<std::span<uint8_t>> take();

  void recycle(std::span<uint8_t> filled);

  // Those that have not been recycled.
  std::vector<Lent> loans();

  // Copies the buffer as it is now. Returns false if that loan is over.
  bool copy_to(Lent lent, std::span<uint8_t> copy);

  Ticks lent_at(uint8_t* buffer);

  // When the oldest buffer that has not been recycled was lent; nothing if all are back.
  std::optional<Ticks> oldest_loan();

 private:
  // This bounds the backlog at 32 MB. The recording thread is woken early, long before that.
  static constexpr size_t max_queued = 128;
  static constexpr size_t queued_to_wake = max_queued / 16;
  // This many are kept for the next loans, and the memory of a burst is given back.
  static constexpr size_t max_free = 16;
  using Storage = std::unique_ptr<std::array<uint64_t, buffer_size / sizeof(uint64_t)>>;
  struct Loan {
    Storage storage;
    Ticks since;
  };

  std::mutex mutex_;
  std::vector<Storage> free_;
  std::map<uint8_t*, Loan> loans_;
  std::deque<std::span<uint8_t>> queued_;
};

}  // namespace gpu_profile
