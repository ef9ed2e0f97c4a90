// A thread's registers, by the numbers that DWARF gives them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace gpu_profile::unwinding {

#ifdef __x86_64__
inline constexpr size_t frame_pointer = 6, stack_pointer = 7, program_counter = 16;
#else
inline constexpr size_t frame_pointer = 29, link_register = 30, stack_pointer = 31, program_counter = 32;
#endif
inline constexpr size_t register_count = program_counter + 1;

// Any of them may be unknown.
class Registers {
 public:
  [[nodiscard]] std::optional<uint64_t> get(size_t number) const {
    if (number >= register_count || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }

  void set(size_t number, std::optional<uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = value ? known_ | uint64_t{1} << number : known_ & ~(uint64_t{1} << number);
  }

 private:
  std::array<uint64_t, register_count> values_{};
  uint64_t known_ = 0;
};

// On aarch64, the upper bits of a return address may hold a signature.
inline uint64_t without_signature(uint64_t return_address) {
#ifdef __aarch64__
  // The hint is xpaclri, which a processor that signs nothing passes over.
  asm("mov x30, %0\n\thint 7\n\tmov %0, x30" : "+r"(return_address) : : "x30");
#endif
  return return_address;
}

// Those from which the calling function can be unwound, for as long as it has not returned.
[[gnu::always_inline]] inline Registers registers_here() {
  Registers registers;
  uint64_t here = 0;
  uint64_t stack = 0;
  uint64_t frame = 0;
#if defined(__x86_64__)
  asm volatile("lea 0(%%rip), %0\n\tmov %%rsp, %1\n\tmov %%rbp, %2" : "=a"(here), "=c"(stack), "=d"(frame));
#elif defined(__aarch64__)
  uint64_t link = 0;
  asm volatile("mov %3, x30\n\tmov %2, x29\n\tmov %1, sp\n\tadr %0, ."
               : "=r"(here), "=r"(stack), "=r"(frame), "=r"(link));
  registers.set(link_register, link);
#endif
  registers.set(program_counter, here);
  registers.set(stack_pointer, stack);
  registers.set(frame_pointer, frame);
  return registers;
}

}  // namespace gpu_profile::unwinding
