#include "core/collector/sources/memory/allocation_log.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/collector/callers.hpp"
#include "core/collector/event_pool.hpp"

namespace gpu_profile::memory {
namespace {

using recording::Allocation;
using recording::Allocator;

// None of these is ever destroyed, since memory is freed until the very end. In the pool, a row's `native`
// counts the addresses that follow it.
EventPool allocation_pool;
constinit thread_local EventPool::Cursor allocation_cursor{};
std::atomic<bool> logs_allocations{false};
bool process_has_python = false;

void add_to_pool(Allocation row, std::span<const uint64_t> addresses) {
  EventPool::Cursor& cursor = allocation_cursor;
  row.native = static_cast<recording::Id>(addresses.size());
  std::byte* const place = allocation_pool.reserve(cursor, sizeof row + addresses.size_bytes());
  if (place == nullptr) return;
  std::ranges::copy(std::as_bytes(addresses), static_cast<std::byte*>(::mempcpy(place, &row, sizeof row)));
  allocation_pool.commit(cursor, sizeof row + addresses.size_bytes());
}

recording::Id id_of_native(std::span<const SeenFrame> frames, recording::Dictionary& dictionary) {
  recording::Id id = 0;
  for (const SeenFrame& frame : frames) {
    id = dictionary.id_of(recording::Frame{.caller = id,
                                           .file = dictionary.id_of(frame.file),
                                           .build_id = dictionary.id_of(frame.build_id),
                                           .address = frame.address});
  }
  return id;
}

}  // namespace

void prepare_allocation_log(bool has_python) {
  if (!allocation_pool.release_cursors_at_exit()) throw_errno("cannot make a key for threads");
  allocation_pool.use(*new EventPool::Storage);
  process_has_python = has_python;
}

void log_allocations(bool on) {
  logs_allocations = on;
}

void log_allocation(const Allocation& row) noexcept {
  const bool is_on = logs_allocations.load(std::memory_order_acquire);
  if (!is_on && row.allocator == Allocator::torch) return;
  if (!is_on || row.bytes <= 0) return add_to_pool(row, {});
  Allocation with_stack = row;
  with_stack.python = cpython::answerable_stack();
  // A walk takes longer than an operator does, and beside Python it would only find PyTorch's own code.
  if (with_stack.python != 0 || (row.allocator == Allocator::torch && process_has_python))
    return add_to_pool(with_stack, {});
  NativeStack native;
  native.read();
  add_to_pool(row, native.addresses());
}

void AllocationReader::drain(Recorder& recorder, NativeFrames& native, bool keeps, bool is_last) {
  // A block may be freed on another thread, whose events are read first. But the allocation of any block that
  // has been freed by now is in the pool.
  const Ticks whole_until = is_last ? UINT64_MAX : ticks_now();
  allocation_pool.drain([&](uint32_t thread, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      Logged& logged = held_.emplace_back();
      std::memcpy(&logged.row, bytes.data(), sizeof logged.row);
      logged.row.thread = thread;
      logged.addresses.resize(logged.row.native);
      const auto addresses = std::as_writable_bytes(std::span(logged.addresses));
      std::ranges::copy(bytes.subspan(sizeof logged.row, addresses.size()), addresses.begin());
      bytes = bytes.subspan(sizeof logged.row + addresses.size());
    }
  });
  if (const uint64_t lost = allocation_pool.take_dropped(); lost > 0 && keeps) {
    recorder.add_loss(recording::LossCause::allocations, lost);
    if (!std::exchange(has_lost_, true)) {
      recorder.add_problem(
          {"allocations-dropped",
           "Allocations and frees came faster than they could be written, so some are missing "
           "from the memory by line. The totals are whole. Give each task one more CPU."});
    }
  }

  std::ranges::stable_sort(held_, {}, [](const Logged& logged) { return logged.row.time; });
  auto logged = held_.begin();
  for (; logged != held_.end() && logged->row.time < whole_until; ++logged) {
    Allocation& row = logged->row;
    if ((row.allocator != Allocator::torch && !follow_block(row)) || !keeps) continue;
    row.python = python_.id_of(row.python, recorder.dictionary());
    row.native = id_of_native(native.frames_of(logged->addresses), recorder.dictionary());
    recorder.batch().add(row);
    recorder.write_if_large();
  }
  held_.erase(held_.begin(), logged);
}

bool AllocationReader::follow_block(Allocation& row) {
  if (row.bytes > 0) {
    blocks_[row.address] = row;
    if (row.allocator == Allocator::managed) pages_.note_block(row.address, static_cast<uint64_t>(row.bytes));
    return true;
  }
  const auto block = blocks_.extract(row.address);
  if (block.empty()) return false;
  row.device = block.mapped().device;
  row.allocator = block.mapped().allocator;
  row.bytes = -block.mapped().bytes;
  return true;
}

}  // namespace gpu_profile::memory
