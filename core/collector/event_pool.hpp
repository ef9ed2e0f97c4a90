// Carries events from the program's threads to the recording thread, with no lock and no allocation.
//
// A fixed stock of blocks is shared by all threads. A thread fills one block at a time and publishes
// how far it has got; the recording thread reads up to there, and frees a block once it is full.
// When the stock runs out, events are counted and dropped: no thread ever waits.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace gpu_profile {

class EventPool {
 public:
  // A block is small, since each thread holds one. The 16 MB in all take about 400,000 events.
  static constexpr size_t block_size = 16 << 10;
  static constexpr size_t block_count = 1024;

  // A thread's place in the pool. All zeros at first.
  struct Cursor {
    std::byte* next;
    std::byte* end;
    uint32_t block;
    uint32_t thread;
    EventPool* pool;
  };

  // Its pages are touched only on use.
  struct alignas(64) Storage : std::array<std::array<std::byte, block_size>, block_count> {};

  // To be called once, before the first event.
  void use(Storage& storage) { storage_ = &storage; }

  // From now on a thread's cursor is released when the thread ends. Each thread may then have only one, which
  // is thread-local. False, with errno set, if there are no keys for threads left.
  [[nodiscard]] bool release_cursors_at_exit();

  // Room for an event of `size` bytes, a multiple of 8; null if it has to be dropped.
  std::byte* reserve(Cursor& cursor, size_t size) {
    if (static_cast<size_t>(cursor.end - cursor.next) < size && !take_block(cursor)) return nullptr;
      // The recording thread has read this memory, so another core's cache may hold it.
#ifdef __x86_64__
    asm("prefetchw 512(%0)" : : "r"(cursor.next));
#else
    __builtin_prefetch(cursor.next + 512, 1);
#endif
    return cursor.next;
  }

  // Publishes the event that was written there.
  void commit(Cursor& cursor, size_t size) {
    cursor.next += size;
    blocks_[cursor.block].used.store(
        static_cast<uint32_t>(block_size - static_cast<size_t>(cursor.end - cursor.next)),
        std::memory_order_release);
  }

  // Gives up the thread's block, as it must when it ends.
  void release(Cursor& cursor);

  // Passes on every whole event that was published since the last time, each thread's in order,
  // with the id of its thread. For one thread at a time.
  void drain(const std::function<void(uint32_t thread, std::span<const std::byte> events)>& read);

  // For an event that was given up before it came here.
  void count_dropped() {
    ++dropped_;
  }
  [[nodiscard]] bool is_half_full() const {
    return in_use_ >= block_count / 2;
  }

  uint64_t take_dropped() {
    return dropped_.exchange(0);
  }

  // For the child of a fork, in which the events and the other threads are the parent's.
  void discard_all(Cursor& cursor);

 private:
  enum class State : uint8_t { free, taken, filling, full };
  struct alignas(64) Block {
    std::atomic<State> state;
    std::atomic<uint32_t> used;
    uint32_t read;
    uint32_t thread;
    uint64_t order;
  };

  // The recording thread is woken early whenever this many more blocks are in use.
  static constexpr size_t blocks_to_wake = block_count / 16;

  bool take_block(Cursor& cursor);
  static void free_block(Block& block);

  // All zeros at first, so that the pool can be a static object. A collector that stays off maps no more.
  std::array<Block, block_count> blocks_;
  Storage* storage_;
  pthread_key_t cursor_key_;
  std::atomic<bool> has_cursor_key_;
  std::atomic<uint64_t> next_order_;
  std::atomic<uint32_t> in_use_;
  std::atomic<uint64_t> dropped_;
};

}  // namespace gpu_profile
