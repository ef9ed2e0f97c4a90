#include "core/collector/sources/memory/driver_hooks.hpp"

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "core/collector/driver_calls.hpp"

namespace gpu_profile::memory {
namespace {

constexpr int driver_out_of_memory = 2;

enum class Act : uint8_t {
  allocate,       // (&address, bytes, ...)
  allocate_rows,  // (&address, &pitch, width, height, ...)
  free,           // (address, ...)
};

struct Hooked {
  const char* name;
  Act act;
  DriverMemory kind = DriverMemory::plain;
};

constexpr auto hooked_functions = std::to_array<Hooked>({
    {"cuMemAlloc_v2", Act::allocate},
    {"cuMemAllocPitch_v2", Act::allocate_rows},
    {"cuMemAllocManaged", Act::allocate, DriverMemory::managed},
    {"cuMemAllocAsync", Act::allocate, DriverMemory::pooled},
    {"cuMemAllocAsync_ptsz", Act::allocate, DriverMemory::pooled},
    {"cuMemAllocFromPoolAsync", Act::allocate, DriverMemory::pooled},
    {"cuMemAllocFromPoolAsync_ptsz", Act::allocate, DriverMemory::pooled},
    {"cuMemCreate", Act::allocate, DriverMemory::physical},
    {"cuMemFree_v2", Act::free},
    {"cuMemFreeAsync", Act::free, DriverMemory::pooled},
    {"cuMemFreeAsync_ptsz", Act::free, DriverMemory::pooled},
    {"cuMemUnmap", Act::free, DriverMemory::physical},
});

// All are set before the first hook is in place, and never again.
DriverListener driver_listener{};
int (*get_memory)(size_t*, size_t*) = nullptr;

uintptr_t word_at(uintptr_t place) {
  return *reinterpret_cast<const uintptr_t*>(place);
}

void after_call(const Hooked& hooked, const DriverWords& words, int result) {
  const bool has_rows = hooked.act == Act::allocate_rows;
  if (result == driver_success && words[0] != 0) {
    driver_listener.granted(hooked.kind, word_at(words[0]),
                            has_rows ? word_at(words[1]) * words[3] : words[1]);
  } else if (result == driver_out_of_memory) {
    driver_listener.refused(hooked.kind, has_rows ? words[2] * words[3] : words[1]);
  }
}

int call_hooked(const Hooked& hooked, DriverFunction* real, const DriverWords& words) {
  const auto keeping_errno = [](const auto& work) {
    const int callers_errno = errno;
    work();
    errno = callers_errno;
  };
  if (hooked.act == Act::free) keeping_errno([&] { driver_listener.frees(hooked.kind, words[0]); });
  const int result = std::apply(real, words);
  if (hooked.act != Act::free) keeping_errno([&] { after_call(hooked, words, result); });
  return result;
}

}  // namespace

bool hook_driver_memory(const DriverListener& listener) {
  const std::optional<VendorLibrary> driver = mapped_driver();
  if (!driver) return false;
  driver->bind("cuMemGetInfo_v2", get_memory);
  driver_listener = listener;
  return add_driver_hooks<hooked_functions, call_hooked>();
}

uint32_t current_ordinal() {
  return current_device().value_or(0);
}

MemoryUse current_memory_use() {
  size_t free = 0, total = 0;
  if (get_memory == nullptr || get_memory(&free, &total) != driver_success) return {};
  return {total - std::min(free, total), total};
}

}  // namespace gpu_profile::memory
