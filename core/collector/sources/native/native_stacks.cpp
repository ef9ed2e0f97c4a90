#include "core/collector/sources/native/native_stacks.hpp"

#include <charconv>
#include <map>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/collector/sources/native/perf_snapshot.hpp"
#include "core/collector/sources/native/unwinder.hpp"
#include "core/collector/sources/threads/remote_memory.hpp"

namespace gpu_profile {
namespace {

// Each thread's ring is 64 kB and a page of locked memory. An ordinary user may have 512 kB of that for each
// CPU.
constexpr size_t most_sampled_threads = 16;
// A thread that has not been seen running for this long gives its ring to another. One that was refused a
// ring is then tried again.
constexpr Time ring_kept_for = 1s;

// The line ends in the stack pointer and the program counter: "202 0x55d0 ... 0x7ffc1a20 0x7f3b8e9a".
bool is_still_blocked(uint32_t thread, BlockedAt blocked) {
  const auto hexadecimal = [](uint64_t value) {
    std::array<char, 16> digits{};
    return " 0x" + std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
  };
  return trim(read_small_file("/proc/self/task/" + std::to_string(thread) + "/syscall"))
      .ends_with(hexadecimal(blocked.stack_pointer) + hexadecimal(blocked.instruction));
}

}  // namespace

struct NativeStacks::Parts {
  struct SampledThread {
    explicit SampledThread(uint32_t thread) : snapshots(thread) {}
    unwinding::PerfSnapshots snapshots;
    Deadline kept_until{ring_kept_for};
  };

  unwinding::Unwound look_at_blocked(uint32_t thread, BlockedAt blocked) {
    unwinding::Registers registers;
    registers.set(unwinding::stack_pointer, blocked.stack_pointer);
    registers.set(unwinding::program_counter, blocked.instruction);
    unwinding::StackMemory stack;
    unwinding::Unwound unwound = unwinder.unwind(registers, stack);
    // If it has woken meanwhile, the frames may be a mixture of two stacks.
    if (unwound.frames.size() > 1 && !is_still_blocked(thread, blocked)) return {};
    return unwound;
  }

  unwinding::Unwound look_at_running(uint32_t thread) {
    if (!sampled.contains(thread) || sampled.at(thread).snapshots.error() != 0) {
      std::erase_if(sampled, [](const auto& entry) { return entry.second.kept_until.passed(); });
      if (sampled.size() >= most_sampled_threads) return {};
    }
    SampledThread& one = sampled.try_emplace(thread, thread).first->second;
    if (one.snapshots.error() != 0) return {};
    one.kept_until = Deadline(ring_kept_for);
    if (!one.snapshots.take(snapshot)) return {};
    unwinding::StackMemory stack(snapshot.registers.get(unwinding::stack_pointer).value_or(0),
                                 snapshot.stack);
    return unwinder.unwind(snapshot.registers, stack);
  }

  unwinding::Unwinder unwinder;
  std::map<uint32_t, SampledThread> sampled;
  unwinding::Snapshot snapshot;
  std::optional<bool> reads_memory;
  bool was_cut = false;
};

NativeStacks::NativeStacks() : parts_(std::make_unique<Parts>()) {}
NativeStacks::~NativeStacks() = default;

std::vector<SeenFrame> NativeStacks::look(uint32_t thread, std::optional<BlockedAt> blocked) {
  if (!parts_->reads_memory.has_value()) parts_->reads_memory = may_read_memory();
  if (!*parts_->reads_memory) return {};
  const unwinding::Unwound unwound =
      blocked ? parts_->look_at_blocked(thread, *blocked) : parts_->look_at_running(thread);
  parts_->was_cut = !unwound.frames.empty() && !unwound.is_whole;
  std::vector<SeenFrame> frames;
  frames.reserve(unwound.frames.size());
  for (auto frame = unwound.frames.rbegin(); frame != unwound.frames.rend(); ++frame) {
    // The thread may be in one of our hooks.
    if (!frame->module->path.ends_with(collector_file))
      frames.push_back({{}, frame->module->path, 0, frame->module->build_id, frame->address});
  }
  return frames;
}

bool NativeStacks::was_cut() const {
  return parts_->was_cut;
}

void NativeStacks::forget(uint32_t thread) {
  parts_->sampled.erase(thread);
}

}  // namespace gpu_profile
