#include "core/collector/sources/native/call_instructions.hpp"

#include <algorithm>

#include "core/collector/sources/native/dwarf_bytes.hpp"
#include "core/collector/sources/native/safe_memory.hpp"

namespace gpu_profile::unwinding {

#ifdef __x86_64__
namespace {

// The functions that hand on a blocking call are short.
constexpr uint64_t longest_tail_caller = 1024;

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

#else

// Only the search for a frame pointer needs to know callees, and aarch64 has no such search.
std::optional<uint64_t> callee_before(uint64_t return_address) {
  const uint32_t instruction = value_at<uint32_t>(return_address - sizeof(uint32_t)).value_or(0);
  const bool is_bl = (instruction & 0xfc000000) == 0x94000000;
  const bool is_blr = (instruction & 0xfefff000) == 0xd63f0000;  // also the forms that authenticate
  return is_bl || is_blr ? std::optional<uint64_t>(0) : std::nullopt;
}

std::vector<uint64_t> tail_callees(uint64_t /*start*/, uint64_t /*end*/) {
  return {};
}

#endif

}  // namespace gpu_profile::unwinding
