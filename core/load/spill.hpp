// Puts large blocks of memory into scratch files, of which only a small part is resident at a time.
//
// The analysis needs all of a rank's ranges and collectives at once, but goes through them in the order of
// time. So where they are too many, their arrays can be on disk at little cost, and no pass has to know.
#pragma once

#include <cstdint>
#include <string>

namespace gpu_profile {

// With the resident part of the files and the small blocks, this keeps the process within 600 MB.
inline constexpr uint64_t heap_before_spilling = 360'000'000;

// From now on, a large block goes into a file if it would take the process's own memory past `heap`. The
// files have no names. They are in $TMPDIR, /var/tmp or `last_resort`, whichever first is on a disk and has
// room; if none is, the block stays in memory. Only a process's first call counts, and none under a
// MemoryLimit.
void allow_spilling(const std::string& last_resort, uint64_t heap = heap_before_spilling);

// Of all blocks so far, also those that have been freed.
uint64_t spilled_bytes();

// For operator new: null if the block is to come from the heap.
void* allocate_spilled(size_t size);
// For operator delete: false if the block came from the heap.
bool free_spilled(void* block);

}  // namespace gpu_profile
