// How to get from a frame's registers to its caller's.
#pragma once

#include <string>
#include <vector>

#include "core/collector/sources/native/registers.hpp"
#include "core/collector/sources/native/safe_memory.hpp"

namespace gpu_profile::unwinding {

// A value that is an offset from a register, or else the result of a DWARF expression.
struct Formula {
  // As a `base`: the frame's address, which is the stack pointer before the call.
  static constexpr uint64_t frame_address = UINT64_MAX;

  uint64_t base = frame_address;
  uint64_t offset = 0;
  std::string expression{};
};

struct RegisterRule {
  size_t number = 0;
  enum class Kind : uint8_t { unchanged, lost, stored_at, equal_to } kind = Kind::unchanged;
  Formula formula{};
};

struct FrameRule {
  uint64_t function = 0, function_end = 0;
  Formula frame_address;
  std::vector<RegisterRule> changed;
  size_t return_register = 0;
  bool is_signal_frame = false;  // its caller was interrupted, and made no call
  bool is_outermost = false;

  // Nothing if that needs a register that is unknown, or memory that cannot be read.
  [[nodiscard]] std::optional<Registers> caller_of(const Registers& registers, StackMemory& stack) const;
  // From the frame's address. Nothing if the return address is not on the stack.
  [[nodiscard]] std::optional<uint64_t> return_address_offset() const;
};

// On aarch64 a signal's handler returns to code of the kernel's, which has no unwind tables. This is its
// rule, if that code is at the address.
std::optional<FrameRule> rule_of_signal_return(uint64_t return_address);

}  // namespace gpu_profile::unwinding
