#include "core/collector/sources/native/call_instructions.hpp"

#include <algorithm>
#include <array>

#include "core/collector/sources/native/dwarf_bytes.hpp"
#include "core/collector/sources/native/safe_memory.hpp"

namespace gpu_profile::unwinding {

// The functions that hand on a blocking call are short.
constexpr uint64_t longest_tail_caller = 1024;

#ifdef __x86_64__
namespace {

// Where the 32-bit distance that `code` begins with leads, if `code` is at `address`.
uint64_t relative_target(std::string_view code, uint64_t address) {
  return address + sizeof(int32_t) + DwarfBytes(code).fixed<int32_t>();
}

// A stub of the linker is a jump through a pointer, perhaps after endbr64 and the prefix bnd.
uint64_t past_stub(uint64_t address) {
  constexpr size_t longest_stub = 11;
  const std::string code = bytes_at(address, longest_stub);
  size_t at = code.starts_with("\xf3\x0f\x1e\xfa") ? 4 : 0;
  if (code[at] == '\xf2') ++at;
  if (code.compare(at, 2, "\xff\x25") != 0) return address;
  return value_at<uint64_t>(relative_target(code.substr(at + 2), address + at + 2)).value_or(0);
}

// The length of "call *OPERAND", if `code` begins with that, or else 0.
size_t length_of_indirect_call(std::string_view code) {
  const int operand = code[1] & 0xff;
  if (code[0] != '\xff' || (operand >> 3 & 7) != 2) return 0;
  const int mode = operand >> 6;
  const bool has_index = mode != 3 && (operand & 7) == 4;
  const int base = (has_index && code.size() > 2 ? code[2] : operand) & 7;
  const size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  return (has_index ? 3 : 2) + displacement;
}

}  // namespace

std::optional<uint64_t> callee_before(uint64_t return_address) {
  constexpr size_t longest_call = 7;
  const std::string bytes = bytes_at(return_address - longest_call, longest_call);
  if (bytes.size() != longest_call) return std::nullopt;
  const auto last = [&](size_t count) { return std::string_view(bytes).substr(longest_call - count); };
  const uint64_t target = relative_target(last(4), return_address - 4);
  if (last(5).starts_with('\xe8')) return past_stub(target);
  if (last(6).starts_with("\xff\x15")) return value_at<uint64_t>(target).value_or(0);
  for (size_t length = 2; length <= longest_call; ++length) {
    if (length_of_indirect_call(last(length)) == length) return 0;
  }
  return std::nullopt;
}

// It does not know where instructions begin, so some of its answers are the address of nothing.
std::vector<uint64_t> tail_callees(uint64_t start, uint64_t end) {
  const std::string code = bytes_at(start, std::min(end - start, longest_tail_caller));
  std::vector<uint64_t> callees;
  for (size_t at = 1; at + sizeof(int32_t) <= code.size(); ++at) {
    if (code[at - 1] != '\xe9') continue;
    const uint64_t target = relative_target(std::string_view(code).substr(at), start + at);
    if (target < start || target >= end) callees.push_back(past_stub(target));
  }
  return callees;
}

std::vector<Call> calls_in(uint64_t /*start*/, uint64_t /*end*/) {
  return {};
}

#else

namespace {

constexpr uint64_t instruction_size = sizeof(uint32_t);
// The longest function that is searched for its calls.
constexpr uint64_t longest_caller = 16 << 10;
constexpr uint32_t branch_code = 0x14000000, call_code = 0x94000000, branch_mask = 0xfc000000;

// The lowest `width` of the bits, as a number with a sign.
uint64_t with_sign(uint64_t bits, int width) {
  return static_cast<uint64_t>(static_cast<int64_t>(bits << (64 - width)) >> (64 - width));
}

// A stub of the linker is "adrp x16", perhaps after "bti c". It goes on with "ldr x17" to jump through a
// pointer, or with "add x16" to reach a function that is over 128 MB away.
uint64_t past_stub(uint64_t address) {
  constexpr uint32_t landing_mark = 0xd503245f;
  const uint64_t start = value_at<uint32_t>(address) == landing_mark ? address + instruction_size : address;
  const auto [first, second] = value_at<std::array<uint32_t, 2> >(start).value_or(std::array<uint32_t, 2>{});
  if ((first & 0x9f00001f) != 0x90000010) return address;
  // These count in 4 kB, whatever the size of a page.
  const uint64_t block = ((start >> 12) + with_sign((first >> 5 << 2) | (first >> 29 & 3), 21)) << 12;
  const uint64_t offset = second >> 10 & 0xfff;
  switch (second & 0xffc003ff) {
    case 0xf9400211: return value_at<uint64_t>(block + offset * sizeof(uint64_t)).value_or(0);
    case 0x91000210: return block + offset;
    default: return address;
  }
}

uint64_t branch_target(uint32_t instruction, uint64_t address) {
  return address + with_sign(instruction, 26) * instruction_size;
}

// The instructions of that `kind` which lead out of the code.
std::vector<Call> branches_in(uint64_t start, uint64_t end, uint32_t kind) {
  const std::string code = bytes_at(start, end - start);
  std::vector<Call> found;
  for (DwarfBytes bytes(code, start); !bytes.is_at_end();) {
    const uint64_t address = bytes.address();
    const auto instruction = static_cast<uint32_t>(bytes.fixed<uint32_t>());
    const uint64_t target = branch_target(instruction, address);
    if ((instruction & branch_mask) == kind && (target < start || target >= end))
      found.push_back({address + instruction_size, past_stub(target)});
  }
  return found;
}

}  // namespace

std::optional<uint64_t> callee_before(uint64_t return_address) {
  const uint64_t address = return_address - instruction_size;
  const uint32_t instruction = address % instruction_size == 0 ? value_at<uint32_t>(address).value_or(0) : 0;
  if ((instruction & branch_mask) == call_code) return past_stub(branch_target(instruction, address));
  const bool is_blr = (instruction & 0xfefff000) == 0xd63f0000;  // also the forms that authenticate
  return is_blr ? std::optional<uint64_t>(0) : std::nullopt;
}

std::vector<uint64_t> tail_callees(uint64_t start, uint64_t end) {
  std::vector<uint64_t> callees;
  for (const Call& jump : branches_in(start, std::min(end, start + longest_tail_caller), branch_code))
    callees.push_back(jump.callee);
  return callees;
}

std::vector<Call> calls_in(uint64_t start, uint64_t end) {
  return end - start <= longest_caller ? branches_in(start, end, call_code) : std::vector<Call>();
}

#endif

}  // namespace gpu_profile::unwinding
