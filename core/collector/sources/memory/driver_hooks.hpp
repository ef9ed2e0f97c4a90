// Catches the driver's calls that get and free a GPU's memory. CUPTI's records would lack the caller's stack
// and the size of a refused request, and there are none outside a window.
#pragma once

#include <cstdint>

namespace gpu_profile::memory {

enum class DriverMemory : uint8_t {
  plain,     // cuMemAlloc and cuMemAllocPitch
  managed,   // cuMemAllocManaged
  pooled,    // the calls that are ordered in a stream
  physical,  // cuMemCreate and cuMemUnmap, of which the first has no address
};

// These run on the calling thread, and must not throw.
struct DriverListener {
  void (*granted)(DriverMemory kind, uint64_t address, uint64_t bytes);
  void (*refused)(DriverMemory kind, uint64_t bytes);
  // Before the call, since the address may be given out again before it returns. Managed memory is freed as
  // plain memory is.
  void (*frees)(DriverMemory kind, uint64_t address);
};

// To be called once, inside cuInit. It does nothing if the program, or a library that it preloads, wraps
// these functions itself. Returns whether they are hooked.
bool hook_driver_memory(const DriverListener& listener);

// These two ask the driver about the calling thread's current GPU, and give zeros if it has none.
uint32_t current_ordinal();
struct MemoryUse {
  uint64_t used = 0, total = 0;
};
MemoryUse current_memory_use();

}  // namespace gpu_profile::memory
