// What the machine code before a return address says about it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpu_profile::unwinding {

// Nothing if no call ends there. Else the function that it calls, also by way of the linker's stubs; or 0 if
// the instruction does not tell.
std::optional<uint64_t> callee_before(uint64_t return_address);

// The functions to which the code from `start` to `end` may jump, as it does for a call that is its last act.
std::vector<uint64_t> tail_callees(uint64_t start, uint64_t end);

struct Call {
  uint64_t return_address = 0, callee = 0;
};

// The calls of other functions that this function's code names. None on x86-64, where it takes a disassembler
// to tell where instructions begin, and where a return address is always on the stack.
std::vector<Call> calls_in(uint64_t start, uint64_t end);

}  // namespace gpu_profile::unwinding
