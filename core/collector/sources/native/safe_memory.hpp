// Reads this process's memory through the kernel, so that a bad address is an error and not a crash.
// None of it may be used until may_read_memory has said yes, if the process has a filter of system calls.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace gpu_profile::unwinding {

// Returns how many bytes there were before the first that cannot be read; with none, errno says why.
size_t copy_memory(uint64_t address, std::span<char> to);

// It is shorter than `size` where the memory ends.
std::string bytes_at(uint64_t address, size_t size);

template <class Value>
std::optional<Value> value_at(uint64_t address) {
  Value value{};
  if (copy_memory(address, {reinterpret_cast<char*>(&value), sizeof value}) != sizeof value)
    return std::nullopt;
  return value;
}

class StackMemory {
 public:
  // The stack of a thread that stands still, which is read as it is needed.
  StackMemory() : is_live_(true) {}
  // A copy of what was at `start`. The thread has moved on, so nothing else is read.
  StackMemory(uint64_t start, std::span<const char> copy) : start_(start), copy_(copy) {}
  StackMemory(const StackMemory&) = delete;
  StackMemory& operator=(const StackMemory&) = delete;

  std::optional<uint64_t> word(uint64_t address);

 private:
  // Most stacks of C programs fit into one reading.
  static constexpr size_t window_size = 8 << 10;

  bool is_live_ = false;
  uint64_t start_ = 0;
  std::span<const char> copy_;
  std::array<char, window_size> window_{};
};

}  // namespace gpu_profile::unwinding
