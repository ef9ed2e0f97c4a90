#include "core/collector/sources/native/frame_rule.hpp"

#include <dwarf.h>

#include "core/collector/sources/native/dwarf_bytes.hpp"

namespace gpu_profile::unwinding {
namespace {

// On aarch64, the bits above these may hold a signature of the return address.
#ifdef __aarch64__
constexpr uint64_t address_bits = (uint64_t{1} << 48) - 1;
#else
constexpr uint64_t address_bits = UINT64_MAX;
#endif

std::optional<uint64_t> combine(uint64_t operation, uint64_t left, uint64_t right) {
  switch (operation) {
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_and: return left & right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_ge: return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    default: return std::nullopt;
  }
}

// It knows the operations that describe realigned stacks, signal frames and the linker's stubs.
std::optional<uint64_t> evaluate(const Formula& formula, std::optional<uint64_t> frame_address,
                                 const Registers& registers, StackMemory& stack) {
  const auto plus = [](std::optional<uint64_t> value, uint64_t offset) {
    return value ? std::optional(*value + offset) : std::nullopt;
  };
  if (formula.expression.empty())
    return plus(formula.base == Formula::frame_address ? frame_address : registers.get(formula.base),
                formula.offset);

  std::vector<uint64_t> values;
  if (frame_address) values.push_back(*frame_address);
  const auto pop = [&] {
    const uint64_t value = values.back();
    values.pop_back();
    return value;
  };
  for (DwarfBytes bytes(formula.expression); !bytes.is_at_end();) {
    const uint64_t operation = bytes.fixed<uint8_t>();
    std::optional<uint64_t> result;
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      result = operation - DW_OP_lit0;
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      result = plus(registers.get(operation - DW_OP_breg0), bytes.signed_leb());
    } else if (operation == DW_OP_deref && !values.empty()) {
      result = stack.word(pop());
    } else if (operation == DW_OP_plus_uconst && !values.empty()) {
      result = pop() + bytes.unsigned_leb();
    } else if (values.size() >= 2) {
      const uint64_t right = pop();
      result = combine(operation, pop(), right);
    }
    if (!result || bytes.has_failed()) return std::nullopt;
    values.push_back(*result);
  }
  return values.back();
}

}  // namespace

std::optional<Registers> FrameRule::caller_of(const Registers& registers, StackMemory& stack) const {
  const std::optional<uint64_t> address = evaluate(frame_address, std::nullopt, registers, stack);
  if (!address) return std::nullopt;
  Registers caller = registers;
  caller.set(program_counter, std::nullopt);
  caller.set(stack_pointer, address);
  for (const RegisterRule& rule : changed) {
    std::optional<uint64_t> value;
    if (rule.kind != RegisterRule::Kind::lost) value = evaluate(rule.formula, address, registers, stack);
    if (value && rule.kind == RegisterRule::Kind::stored_at) {
      // In an epilogue, the rules still name the places of registers that have been restored. Those places
      // lie below the stack pointer, and so before the start of a copy.
      const bool is_restored = *value < registers.get(stack_pointer) && rule.number != return_register;
      value = stack.word(*value);
      if (!value && is_restored) continue;
    }
    caller.set(rule.number, value);
  }
  const std::optional<uint64_t> return_address = caller.get(return_register);
  if (!return_address) return std::nullopt;
  caller.set(program_counter, *return_address & address_bits);
  return caller;
}

}  // namespace gpu_profile::unwinding
