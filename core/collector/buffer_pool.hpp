// The buffers that CUPTI fills, on their way from it to the recording thread and back.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/collector/ticks.hpp"

namespace gpu_profile {

// Its lock is taken once for each buffer, never for each record, and never held over a CUPTI call.
class BufferPool {
 public:
  // Small, because CUPTI holds a buffer back until every record in it is complete.
  static constexpr size_t buffer_size = 256 << 10;

  // Never refuses while there is memory: that crashes CUPTI before 12.9.
  uint8_t* lend();

  // Queues a buffer that CUPTI has returned. Returns false if too many are waiting already; the
  // caller then counts what it drops, and calls recycle.
  bool queue(std::span<uint8_t> filled);

  // The oldest queued buffer, which the caller recycles when it has read it.
  std::optional<std::span<uint8_t>> take();

  void recycle(uint8_t* buffer);

  Ticks lent_at(uint8_t* buffer);

  // When the oldest buffer that has not been recycled was lent; nothing if all are back.
  std::optional<Ticks> oldest_loan();

 private:
  static constexpr size_t max_queued = 128;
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
