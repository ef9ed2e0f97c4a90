#include "core/collector/event_pool.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "core/collector/doorbell.hpp"

namespace gpu_profile {

bool EventPool::release_cursors_at_exit() {
  errno = ::pthread_key_create(&cursor_key_, [](void* place) {
    Cursor& cursor = *static_cast<Cursor*>(place);
    if (cursor.pool != nullptr) cursor.pool->release(cursor);
  });
  return has_cursor_key_ = errno == 0;
}

bool EventPool::take_block(Cursor& cursor) {
  const uint32_t thread = cursor.thread != 0 ? cursor.thread : static_cast<uint32_t>(::syscall(SYS_gettid));
  release(cursor);
  // From the first block on, so that a quiet program touches few pages.
  for (uint32_t index = 0; index < block_count && in_use_.load() < block_count; ++index) {
    Block& block = blocks_[index];
    State expected = State::free;
    if (block.state.load() != expected || !block.state.compare_exchange_strong(expected, State::taken))
      continue;
    block.thread = thread;
    block.order = next_order_++;
    block.state = State::filling;
    if (++in_use_ % blocks_to_wake == 0) recorder_bell.ring();
    cursor = {(*storage_)[index].data(), (*storage_)[index].data() + block_size, index, thread, this};
    if (has_cursor_key_) ::pthread_setspecific(cursor_key_, &cursor);
    return true;
  }
  ++dropped_;
  return false;
}

void EventPool::release(Cursor& cursor) {
  if (cursor.next != nullptr) blocks_[cursor.block].state = State::full;
  cursor = {};
}

void EventPool::drain(const std::function<void(uint32_t, std::span<const std::byte>)>& read) {
  // A block that is taken during the scan waits for the next one. Else the scan could find a
  // thread's second block after it had passed the first.
  const uint64_t scan_order = next_order_.load();
  std::vector<uint32_t> ready;
  for (uint32_t index = 0; index < block_count; ++index) {
    if (blocks_[index].state.load() >= State::filling && blocks_[index].order < scan_order)
      ready.push_back(index);
  }
  std::sort(ready.begin(), ready.end(),
            [&](uint32_t a, uint32_t b) { return blocks_[a].order < blocks_[b].order; });

  for (const uint32_t index : ready) {
    Block& block = blocks_[index];
    const bool full = block.state.load() == State::full;
    const uint32_t used = block.used.load(std::memory_order_acquire);
    if (used > block.read)
      read(block.thread, std::span((*storage_)[index]).subspan(block.read, used - block.read));
    block.read = used;
    if (full) {
      free_block(block);
      --in_use_;
    }
  }
}

void EventPool::discard_all(Cursor& cursor) {
  for (Block& block : blocks_) {
    if (block.state.load() != State::free) free_block(block);
  }
  in_use_ = 0;
  dropped_ = 0;
  cursor = {};
}

void EventPool::free_block(Block& block) {
  block.read = 0;
  block.used = 0;
  block.state = State::free;
}

}  // namespace gpu_profile
