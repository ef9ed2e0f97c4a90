// Catches what PyTorch's native caching allocator reports to its profiler, and passes it on. It reports each
// allocation and free with its totals, and each request that it refuses. The cudaMallocAsync backend reports
// nothing.
#pragma once

#include <vector>

#include "core/recording/memory_records.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile::memory {

// These run on the calling thread, while it holds the allocator's lock, and must not throw.
struct TorchListener {
  // Null if nobody wants them. `bytes` is negative for a free.
  void (*changed)(recording::Ticks time, uint32_t device, uint64_t address, int64_t bytes);
  // The row has the device, the request and the totals.
  void (*refused)(recording::FailedAllocation row);
};

// Until this has been called, once, the other functions do nothing.
void watch_torch_allocator(const TorchListener& listener);

// Hooks the allocator if it has been loaded. That may be after cuInit, but it has to get memory from the
// driver before it has anything to report, so this is also called then. It is quick unless there is a new
// library.
void look_for_torch_allocator() noexcept;

// Whether the calling thread's call of the driver is for one of that allocator's segments.
bool is_for_torch_segment() noexcept;

// To be called when the calling thread gives memory back to the driver.
void note_memory_given_back() noexcept;

// The rows since the last time, those of each GPU in order. Returns false if some had to be left for the
// next time, since it does not wait for the program.
bool take_torch_levels(std::vector<recording::MemoryLevel>& rows);

// While it is off, a report only leaves its totals: it reads no clock, takes no lock, and calls no listener.
void track_torch_levels(bool on);

// Since the last time.
struct TorchTotals {
  std::optional<AllocatorTotals> fullest;  // of the GPU on which it has reserved most
  bool has_allocated = false;
};
TorchTotals take_torch_totals();

void silence_torch_allocator();

}  // namespace gpu_profile::memory
