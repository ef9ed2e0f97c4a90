#include "core/collector/sources/native/frame_rule.hpp"

#include <dwarf.h>

#include <csignal>

#include "core/collector/sources/native/dwarf_bytes.hpp"

namespace gpu_profile::unwinding {
namespace {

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
  caller.set(program_counter, without_signature(*return_address));
  return caller;
}

std::optional<uint64_t> FrameRule::return_address_offset() const {
  for (const RegisterRule& rule : changed) {
    if (rule.number == return_register && rule.kind == RegisterRule::Kind::stored_at &&
        rule.formula.expression.empty())
      return rule.formula.offset;
  }
  return std::nullopt;
}

#ifdef __aarch64__
std::optional<FrameRule> rule_of_signal_return(uint64_t return_address) {
  constexpr uint64_t calls_sigreturn = 0xd4000001'd2801168;  // mov x8, #139; svc #0
  if (value_at<uint64_t>(return_address) != calls_sigreturn) return std::nullopt;
  FrameRule rule;
  rule.frame_address.base = stack_pointer;
  rule.return_register = program_counter;
  rule.is_signal_frame = true;
  // The kernel has saved the registers in the order of their numbers.
  constexpr size_t saved = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
  for (size_t number = 0; number < register_count; ++number)
    rule.changed.push_back(
        {number, RegisterRule::Kind::stored_at, {.offset = saved + number * sizeof(uint64_t)}});
  return rule;
}
#else
std::optional<FrameRule> rule_of_signal_return(uint64_t /*return_address*/) {
  return std::nullopt;
}
#endif

}  // namespace gpu_profile::unwinding
