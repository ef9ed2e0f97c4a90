#include "core/collector/sources/native/unwinder.hpp"

#include <algorithm>

#include "core/collector/sources/native/eh_frame.hpp"

namespace gpu_profile::unwinding {
namespace {

// PyTorch's dispatcher under a deep model makes about 150 frames.
constexpr size_t most_native_frames = 256;
// About 4 MB of rules. A training step passes through a few thousand calls.
constexpr size_t most_remembered_addresses = 8192;
// The search for a frame pointer covers a frame of this size, and follows this many calls that are jumps.
constexpr uint64_t largest_searched_frame = 16 << 10;
constexpr int most_tail_calls = 2;
// The search for a caller reads the code of each function that it considers.
constexpr size_t most_considered_callers = 8;

bool modules_are_still_loaded(const Unwound& unwound) {
  std::vector<const Module*> checked;
  for (const NativeFrame& frame : unwound.frames) {
    if (std::find(checked.begin(), checked.end(), frame.module) != checked.end()) continue;
    if (!frame.module->is_still_loaded()) return false;
    checked.push_back(frame.module);
  }
  return true;
}

}  // namespace

Unwound Unwinder::unwind(const Registers& registers, StackMemory& stack) {
  if (rules_.size() + callees_.size() > most_remembered_addresses) forget();
  met_unknown_code_ = false;
  Unwound unwound = walk_from_start(registers, stack);
  const bool is_current = modules_are_still_loaded(unwound);
  const bool has_scanned = (met_unknown_code_ || !is_current) && modules_.scan();
  if (has_scanned) forget();
  // Where a library has been replaced, nothing tells which of the two this stack was in.
  if (!is_current) return {};
  return has_scanned ? walk_from_start(registers, stack) : unwound;
}

Unwound Unwinder::walk_from_start(const Registers& registers, StackMemory& stack) {
  Unwound unwound;
  Position position{registers};
  walk(position, stack, unwound);
  if (!unwound.is_whole && !unwound.frames.empty() && unwound.frames.size() < most_native_frames &&
      !position.registers.get(frame_pointer)) {
    search_frame_pointer(position, stack, unwound);
    if (unwound.frames.size() == 1) search_caller(position, stack, unwound);
  }
  return unwound;
}

void Unwinder::walk(Position& position, StackMemory& stack, Unwound& unwound) {
  for (Position next = position; unwound.frames.size() < most_native_frames;) {
    const uint64_t counter = next.registers.get(program_counter).value_or(0);
    const uint64_t address = next.made_call ? counter - 1 : counter;
    const Module* module = modules_.find(address);
    if (module == nullptr) {
      met_unknown_code_ |= !modules_.knows(address);
      return;
    }
    const FrameRule* rule = rule_at(address);
    // Hand-written code may have wrong tables, which lead to some other word of the stack.
    if (next.made_call && !callee_of(counter) && (rule == nullptr || !rule->is_signal_frame)) return;
    position = next;
    unwound.frames.push_back({module, address - module->bias});
    if (rule == nullptr) return;
    unwound.is_whole = rule->is_outermost;
    const std::optional<Registers> caller = rule->caller_of(position.registers, stack);
    if (!caller) return;
    // A function that has made a call has a frame. A signal's handler may run on a stack of its own.
    if (position.made_call && !rule->is_signal_frame &&
        caller->get(stack_pointer) <= position.registers.get(stack_pointer))
      return;
    next = {*caller, !rule->is_signal_frame};
  }
}

// Of a blocked thread, the kernel tells only the stack pointer and the program counter. That is not enough
// for a function that keeps a frame pointer, as all do in Ubuntu 24.04's C library. Its return address is on
// the stack, but so are those of calls long past. One counts only if it follows a call of this very function
// and leads on to the outermost frame, and only if no other does.
void Unwinder::search_frame_pointer(const Position& stuck, StackMemory& stack, Unwound& unwound) {
  const NativeFrame& last = unwound.frames.back();
  const FrameRule* rule = rule_at(last.address + last.module->bias);
  if (rule == nullptr || rule->frame_address.base != frame_pointer || !rule->frame_address.expression.empty())
    return;
  const std::optional<uint64_t> saved_at = rule->return_address_offset();
  const uint64_t bottom = stuck.registers.get(stack_pointer).value_or(0);
  std::optional<Unwound> found;
  for (uint64_t place = bottom; saved_at && place < bottom + largest_searched_frame;
       place += sizeof(uint64_t)) {
    const std::optional<uint64_t> word = stack.word(place);
    if (!word) break;
    if (!leads_to(callee_if_code(*word), rule->function, most_tail_calls)) continue;
    Position guess = stuck;
    guess.registers.set(frame_pointer, place - *saved_at - rule->frame_address.offset);
    std::optional<Unwound> whole = walk_to_end(guess, stack, unwound);
    if (!whole) continue;
    if (found) return;
    found = std::move(whole);
  }
  if (found) unwound = std::move(*found);
}

// On aarch64, a function that calls no other, such as ioctl or syscall, leaves its return address in a
// register, which the kernel does not tell of a blocked thread either. But its caller has saved its own, and
// the call before that address names the caller. That counts only if its code calls this very function, if
// its frame there has the address in this very place and leads on to the outermost frame, and if no other's
// does.
void Unwinder::search_caller(const Position& stuck, StackMemory& stack, Unwound& unwound) {
  const NativeFrame leaf = unwound.frames.back();
  const FrameRule* rule = rule_at(leaf.address + leaf.module->bias);
  if (rule == nullptr || rule->return_address_offset() || stuck.registers.get(rule->return_register)) return;
  Position guess = stuck;
  guess.registers.set(rule->return_register, 0);
  const std::optional<Registers> outside = rule->caller_of(guess.registers, stack);
  const uint64_t bottom = outside ? outside->get(stack_pointer).value_or(0) : 0;
  std::optional<Unwound> found;
  // What the frames below have saved as their callers' frame pointers.
  std::vector<uint64_t> links;
  for (uint64_t place = bottom; place < bottom + largest_searched_frame; place += sizeof(uint64_t)) {
    const std::optional<uint64_t> word = stack.word(place);
    if (!word || links.size() == most_considered_callers) break;
    if (!modules_.knows(without_signature(*word))) continue;
    // The frame pointer points at its saved value, which the return address follows.
    const uint64_t record = place - sizeof(uint64_t);
    // A frame that another links to is not the innermost.
    const bool is_linked_to = std::ranges::find(links, record) != links.end();
    links.push_back(stack.word(record).value_or(0));
    const uint64_t function = callee_if_code(*word);
    std::optional<Unwound> by_function;
    for (const Call& call : calls_of(function)) {
      if (!leads_to(call.callee, rule->function, most_tail_calls)) continue;
      const FrameRule* at_call = rule_at(call.return_address - 1);
      if (at_call == nullptr || !at_call->frame_address.expression.empty()) continue;
      const bool is_from_stack_pointer = at_call->frame_address.base == stack_pointer;
      if ((is_linked_to && !is_from_stack_pointer) ||
          at_call->return_address_offset() !=
              place - (is_from_stack_pointer ? bottom : record) - at_call->frame_address.offset)
        continue;
      if (by_function) {
        // Nothing tells which of its calls this is, so the frame has the function's first line.
        NativeFrame& frame = by_function->frames.at(1);
        frame.address = function - frame.module->bias;
        break;
      }
      guess.registers.set(rule->return_register, call.return_address);
      guess.registers.set(frame_pointer, record);
      by_function = walk_to_end(guess, stack, unwound);
    }
    if (!by_function) continue;
    if (found) return;
    found = std::move(by_function);
  }
  if (found) unwound = std::move(*found);
}

std::optional<Unwound> Unwinder::walk_to_end(Position guess, StackMemory& stack, const Unwound& inner) {
  Unwound whole{{inner.frames.begin(), inner.frames.end() - 1}};
  walk(guess, stack, whole);
  if (!whole.is_whole && whole.frames.size() < most_native_frames) return std::nullopt;
  return whole;
}

uint64_t Unwinder::callee_if_code(uint64_t word) {
  const uint64_t address = without_signature(word);
  return modules_.knows(address) ? callee_of(address).value_or(0) : 0;
}

bool Unwinder::leads_to(uint64_t callee, uint64_t function, int tail_calls) {
  if (callee == function) return true;
  const FrameRule* rule = tail_calls > 0 ? rule_at(callee) : nullptr;
  if (rule == nullptr || rule->function != callee) return false;
  const auto [known, is_new] = tail_callees_.try_emplace(callee);
  std::vector<uint64_t>& next = known->second;
  if (is_new) next = tail_callees(rule->function, rule->function_end);
  return std::any_of(next.begin(), next.end(),
                     [&](uint64_t one) { return leads_to(one, function, tail_calls - 1); });
}

const FrameRule* Unwinder::rule_at(uint64_t address) {
  const auto [known, is_new] = rules_.try_emplace(address);
  std::optional<FrameRule>& rule = known->second;
  if (const Module* module = is_new ? modules_.find(address) : nullptr) {
    rule = rule_of_signal_return(address + 1);
    if (!rule) rule = find_frame_rule(module->unwind_index, address);
  }
  return rule ? &*rule : nullptr;
}

std::optional<uint64_t> Unwinder::callee_of(uint64_t return_address) {
  const auto [known, is_new] = callees_.try_emplace(return_address);
  if (is_new) known->second = callee_before(return_address);
  return known->second;
}

const std::vector<Call>& Unwinder::calls_of(uint64_t function) {
  const auto [known, is_new] = calls_.try_emplace(function);
  if (const FrameRule* rule = is_new ? rule_at(function) : nullptr;
      rule != nullptr && rule->function == function)
    known->second = calls_in(function, rule->function_end);
  return known->second;
}

void Unwinder::forget() {
  calls_.clear();
  rules_.clear();
  callees_.clear();
  tail_callees_.clear();
}

}  // namespace gpu_profile::unwinding
