#include "core/collector/sources/native/safe_memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gpu_profile::unwinding {

size_t copy_memory(uint64_t address, std::span<char> to) {
  const iovec local{to.data(), to.size()};
  const iovec remote{reinterpret_cast<void*>(address), to.size()};
  return static_cast<size_t>(std::max<ssize_t>(::process_vm_readv(::getpid(), &local, 1, &remote, 1, 0), 0));
}

std::string bytes_at(uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(copy_memory(address, bytes));
  return bytes;
}

std::optional<uint64_t> StackMemory::word(uint64_t address) {
  uint64_t value = 0;
  const auto is_copied = [&] {
    return copy_.size() >= sizeof value && address - start_ <= copy_.size() - sizeof value;
  };
  if (!is_copied() && is_live_) {
    // A frame's saved registers lie just below its return address.
    constexpr uint64_t alignment = 1 << 10;
    start_ = address & ~(alignment - 1);
    copy_ = std::span(window_).first(copy_memory(start_, window_));
  }
  if (!is_copied()) return std::nullopt;
  std::memcpy(&value, &copy_[address - start_], sizeof value);
  return value;
}

}  // namespace gpu_profile::unwinding
