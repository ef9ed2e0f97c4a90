// Finds a thread's frames from its registers and its stack.
#pragma once

#include <unordered_map>

#include "core/collector/sources/native/call_instructions.hpp"
#include "core/collector/sources/native/frame_rule.hpp"
#include "core/collector/sources/native/module_map.hpp"

namespace gpu_profile::unwinding {

struct NativeFrame {
  const Module* module = nullptr;
  uint64_t address = 0;  // inside the instruction, as the module's file counts
};

struct Unwound {
  std::vector<NativeFrame> frames;  // the innermost first
  bool is_whole = false;
};

// For one thread at a time. It stops at the first frame that it cannot be sure of.
class Unwinder {
 public:
  // The modules last until the next call.
  Unwound unwind(const Registers& registers, StackMemory& stack);

 private:
  struct Position {
    Registers registers;
    bool made_call = false;  // else it was stopped before the instruction at its program counter
  };

  // Adds frames from `position` on, and leaves that at the last of them.
  void walk(Position& position, StackMemory& stack, Unwound& unwound);
  Unwound walk_from_start(const Registers& registers, StackMemory& stack);
  void search_frame_pointer(const Position& stuck, StackMemory& stack, Unwound& unwound);
  void search_caller(const Position& stuck, StackMemory& stack, Unwound& unwound);
  // The frames of `inner` but the last, and those from `guess` on. Nothing if they end early.
  std::optional<Unwound> walk_to_end(Position guess, StackMemory& stack, const Unwound& inner);
  // What was called, if this word of a stack is a return address and its call tells; else 0.
  uint64_t callee_if_code(uint64_t word);
  bool leads_to(uint64_t callee, uint64_t function, int tail_calls);

  // These remember their answers. What they return lasts until `forget`.
  const FrameRule* rule_at(uint64_t address);
  std::optional<uint64_t> callee_of(uint64_t return_address);
  const std::vector<Call>& calls_of(uint64_t function);
  void forget();

  ModuleMap modules_;
  bool met_unknown_code_ = false;
  std::unordered_map<uint64_t, std::optional<FrameRule>> rules_;
  std::unordered_map<uint64_t, std::optional<uint64_t>> callees_;
  std::unordered_map<uint64_t, std::vector<uint64_t>> tail_callees_;
  std::unordered_map<uint64_t, std::vector<Call>> calls_;
};

}  // namespace gpu_profile::unwinding
