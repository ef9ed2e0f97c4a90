// Unwinding this process's own stacks, against the C library's backtrace.
#include <alloca.h>
#include <elfutils/libdw.h>
#include <execinfo.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "core/base/text.hpp"
#include "core/collector/sources/native/call_sites.hpp"
#include "core/collector/sources/native/eh_frame.hpp"
#include "core/collector/sources/native/native_stacks.hpp"
#include "core/collector/sources/native/perf_snapshot.hpp"
#include "core/collector/sources/native/unwinder.hpp"
#include "core/load/elf_file.hpp"
#include "core/load/native_names.hpp"
#include "tests/unit/unit.hpp"

namespace unwinder_test {

using namespace gpu_profile;
using namespace gpu_profile::unwinding;
using Addresses = std::vector<uint64_t>;

Addresses addresses_of(const Unwound& unwound) {
  Addresses addresses;
  for (const NativeFrame& frame : unwound.frames) addresses.push_back(frame.module->bias + frame.address);
  return addresses;
}

// The two differ in the innermost frame, and in the one that a signal interrupted, which made no call.
[[gnu::noinline]] void compare_with_backtrace(size_t interrupted = 0) {
  std::array<void*, 200> expected{};
  const auto count = static_cast<size_t>(::backtrace(expected.data(), expected.size()));
  Unwinder unwinder;
  StackMemory stack;
  const Unwound unwound = unwinder.unwind(registers_here(), stack);
  const Addresses found = addresses_of(unwound);
  EXPECT(unwound.is_whole);
  // A sanitizer adds a frame of its own to the backtrace.
  EXPECT(found.size() == count || found.size() + 1 == count);
  size_t exact = 0;
  for (size_t outer = 1; outer < found.size(); ++outer) {
    const uint64_t difference =
        reinterpret_cast<uint64_t>(expected[count - outer]) - found[found.size() - outer];
    EXPECT(difference <= 1);
    exact += difference == 0 ? 1 : 0;
  }
  EXPECT_EQ(exact, interrupted);
}

// Its frame has a size that varies and an alignment of its own, which takes DWARF's expressions to describe.
[[gnu::noinline]] void in_realigned_frame(size_t size, const std::function<void()>& action) {
  alignas(256) volatile char aligned = 0;
  static_cast<volatile char*>(alloca(size))[0] = aligned;
  action();
  aligned = 1;
}

TEST(a_stack_is_unwound_through_libraries_threads_and_realigned_frames) {
  compare_with_backtrace();
  std::thread([] {
    in_realigned_frame(20'000, [] {
      std::array numbers{2, 1};
      std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void*, const void*) {
        compare_with_backtrace();
        return 0;
      });
    });
  }).join();
}

TEST(a_stack_is_unwound_through_a_signal_handler) {
  std::signal(SIGUSR1, [](int) { compare_with_backtrace(1); });
  std::raise(SIGUSR1);
}

TEST(a_copy_that_ends_early_gives_the_inner_frames_and_no_others) {
  Unwinder unwinder;
  const Registers registers = registers_here();
  const uint64_t bottom = *registers.get(stack_pointer);
  const std::string copy = bytes_at(bottom, 64 << 10);
  StackMemory all(bottom, copy);
  const Addresses whole = addresses_of(unwinder.unwind(registers, all));
  EXPECT(whole.size() > 4);
  for (size_t size = 0; size < copy.size(); size += 24) {
    StackMemory part(bottom, std::span(copy).first(size));
    const Unwound unwound = unwinder.unwind(registers, part);
    const Addresses found = addresses_of(unwound);
    EXPECT(!found.empty() && std::equal(found.begin(), found.end(), whole.begin()));
    EXPECT(unwound.is_whole == (found.size() == whole.size()));
  }
}

TEST(a_word_that_follows_no_call_is_not_taken_for_a_return_address) {
  Unwinder unwinder;
  const auto function = reinterpret_cast<uint64_t>(&addresses_of);
  Registers registers;
  for (size_t number = 0; number < register_count; ++number) registers.set(number, function + 1);
  registers.set(program_counter, function);
  registers.set(stack_pointer, 4096);
  const Addresses words(512, function + 1);
  StackMemory stack(4096, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)});
  EXPECT_EQ(addresses_of(unwinder.unwind(registers, stack)), Addresses{function});
  registers.set(program_counter, 8);
  EXPECT(unwinder.unwind(registers, stack).frames.empty());
}

// Tests all of the library that holds `code`. Returns how many of its addresses had a rule.
size_t compare_with_libdw(uint64_t code) {
  constexpr uint64_t stride = 61;
  ModuleMap modules;
  modules.scan();
  const Module* module = modules.find(code);
  const auto file = ElfFile::open(module->path, module->build_id);
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> tables(::dwarf_getcfi_elf(file->elf()),
                                                               ::dwarf_cfi_end);
  while (modules.find(code - stride) == module) code -= stride;
  size_t count = 0;
  for (; modules.find(code) == module; code += stride) {
    const std::optional<FrameRule> rule = find_frame_rule(module->unwind_index, code);
    Dwarf_Frame* expected = nullptr;
    EXPECT(rule.has_value() == (::dwarf_cfi_addrframe(tables.get(), code - module->bias, &expected) == 0));
    const std::unique_ptr<void, void (*)(void*)> owner(expected, std::free);
    if (!rule || !rule->frame_address.expression.empty()) continue;
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* steps = nullptr;
    size_t length = 0;
    EXPECT(::dwarf_frame_cfa(expected, &steps, &length) == 0 && length == 1);
    EXPECT(rule->frame_address.base == steps->number && rule->frame_address.offset == steps->number2);
    // It gives a saved register as the frame's address, and an offset to add to that.
    ::dwarf_frame_register(expected, frame_pointer, room.data(), &steps, &length);
    const auto saved = std::find_if(rule->changed.begin(), rule->changed.end(), [](const RegisterRule& one) {
      return one.number == frame_pointer && one.kind != RegisterRule::Kind::lost;
    });
    EXPECT((saved != rule->changed.end()) == (length > 0));
    if (length == 2 && steps == room.data() && saved->kind == RegisterRule::Kind::stored_at)
      EXPECT_EQ(saved->formula.offset, steps[1].number);
    ++count;
  }
  return count;
}

TEST(the_rules_of_whole_libraries_are_those_that_libdw_reads) {
  EXPECT(compare_with_libdw(reinterpret_cast<uint64_t>(&::getppid)) > 5000);
  EXPECT(compare_with_libdw(reinterpret_cast<uint64_t>(&std::terminate)) > 5000);
}

TEST(damaged_unwind_tables_give_a_rule_or_none_but_no_crash) {
  // An index of one row, a common entry, and the entry of a function of 64 bytes at the start of the tables.
  const std::vector<uint8_t> good{1,  0x1b, 3,   0x3b, 0, 0,    0,  0,  1,    0,  0,    0,    0,    0,
                                  0,  0,    44,  0,    0, 0,    20, 0,  0,    0,  0,    0,    0,    0,
                                  1,  'z',  'R', 0,    1, 0x78, 16, 1,  0x1b, 12, 7,    8,    0x90, 1,
                                  0,  0,    20,  0,    0, 0,    28, 0,  0,    0,  0xcc, 0xff, 0xff, 0xff,
                                  64, 0,    0,   0,    0, 0x44, 14, 32, 0x86, 2,  0,    0};
  const auto rule_in = [](const std::vector<uint8_t>& tables, uint64_t offset) {
    const auto start = reinterpret_cast<uint64_t>(tables.data());
    return find_frame_rule(start, start + offset);
  };
  EXPECT_EQ(rule_in(good, 3).value().frame_address.offset, 8);
  EXPECT_EQ(rule_in(good, 4).value().frame_address.offset, 32);
  EXPECT(!rule_in(good, 64));
  std::mt19937 random(1);
  size_t rules = 0;
  StackMemory stack;
  // The tables count from the stack pointer of x86-64.
  Registers registers = registers_here();
  registers.set(7, registers.get(stack_pointer));
  for (int trial = 0; trial < 20'000; ++trial) {
    std::vector<uint8_t> tables = good;
    for (int damage = 0; damage < 3; ++damage)
      tables[random() % tables.size()] = static_cast<uint8_t>(random());
    const std::optional<FrameRule> rule = rule_in(tables, 40);
    if (rule && rule->caller_of(registers, stack)) ++rules;
  }
  EXPECT(rules > 100);
}

std::string functions_of(const std::vector<SeenFrame>& frames) {
  std::string text;
  for (const SeenFrame& frame : frames) {
    for (const auto& named : name_native_frame({frame.file, frame.build_id, frame.address}))
      text += " " + named.function;
  }
  return text + " ";
}

std::atomic<uint32_t> worker_id{0};
std::atomic<bool> worker_may_end{false};

BlockedAt await_block_in(long call) {
  for (;; std::this_thread::sleep_for(1ms)) {
    const auto words =
        split(trim(read_small_file(fmt::format("/proc/self/task/{}/syscall", worker_id.load()))), ' ');
    if (words.size() == 9 && words[0] == std::to_string(call))
      return {std::stoull(words[7], nullptr, 16), std::stoull(words[8], nullptr, 16)};
  }
}

// It keeps a frame pointer, and makes the system call itself, so that nothing has saved that register. The
// room in its frame still holds what earlier calls left there.
[[gnu::noinline]] void read_with_frame_pointer(int descriptor, size_t room) {
  auto* bytes = static_cast<char*>(alloca(room));
#ifdef __x86_64__
  long result = SYS_read;
  asm volatile("syscall" : "+a"(result) : "D"(descriptor), "S"(bytes), "d"(1) : "rcx", "r11", "memory");
#else
  asm volatile("mov w0, %w0\n\tmov x1, %1\n\tmov x2, 1\n\tmov x8, %2\n\tsvc 0"
               :
               : "r"(descriptor), "r"(bytes), "i"(SYS_read)
               : "x0", "x1", "x2", "x8", "memory");
#endif
}

[[gnu::noinline]] void earlier_caller(int depth) {
  if (depth > 0) earlier_caller(depth - 1);
  asm volatile("");
}

TEST(a_blocked_thread_is_unwound_without_its_frame_pointer) {
  std::array<int, 2> pipe{};
  EXPECT(::pipe(pipe.data()) == 0);
  std::thread worker([&] {
    worker_id = static_cast<uint32_t>(::gettid());
    earlier_caller(20);
    read_with_frame_pointer(pipe[0], 2000);
    worker_may_end = true;
  });
  const BlockedAt blocked = await_block_in(SYS_read);
  NativeStacks stacks;
  const std::string functions = functions_of(stacks.look(worker_id, blocked));
  EXPECT(!stacks.was_cut());
  EXPECT(functions.ends_with(" unwinder_test::read_with_frame_pointer "));
  EXPECT_HAS(functions, "without_its_frame_pointer");
  EXPECT(functions.find("earlier_caller") == std::string::npos);
  EXPECT(write_all(pipe[1], "x"));
  worker.join();
  // The thread is no longer where it was said to be.
  EXPECT(stacks.look(worker_id, blocked).size() <= 1);
}

// The C library's syscall calls nothing, so on aarch64 its return address is only in a register.
[[gnu::noinline]] void read_through_leaf(int descriptor) {
  char byte = 0;
  ::syscall(SYS_read, descriptor, &byte, 1);
}

[[gnu::noinline]] void read_through_leaf_with_frame_pointer(int descriptor) {
  ::syscall(SYS_read, descriptor, alloca(static_cast<size_t>(descriptor)), 1);
}

// It calls the same function, and is not to be taken for the caller.
[[gnu::noinline]] void read_in_two_ways(int descriptor, bool with_frame_pointer) {
  ::syscall(SYS_getpid, alloca(static_cast<size_t>(descriptor)));
  if (with_frame_pointer) return read_through_leaf_with_frame_pointer(descriptor);
  read_through_leaf(descriptor);
}

TEST(a_blocked_thread_is_unwound_from_a_function_that_has_no_frame) {
  for (const bool with_frame_pointer : {false, true}) {
    std::array<int, 2> pipe{};
    EXPECT(::pipe(pipe.data()) == 0);
    std::thread worker([&] {
      worker_id = static_cast<uint32_t>(::gettid());
      earlier_caller(20);
      read_in_two_ways(pipe[0], with_frame_pointer);
    });
    const BlockedAt blocked = await_block_in(SYS_read);
    NativeStacks stacks;
    const std::string functions = functions_of(stacks.look(worker_id, blocked));
    EXPECT(!stacks.was_cut());
    EXPECT_HAS(functions,
               fmt::format(" unwinder_test::read_in_two_ways unwinder_test::read_through_leaf{} syscall ",
                           with_frame_pointer ? "_with_frame_pointer" : ""));
    EXPECT(write_all(pipe[1], "x"));
    worker.join();
  }
}

[[gnu::noinline]] void spin_until_told() {
  while (!worker_may_end) continue;
}

TEST(a_running_thread_is_sampled_where_perf_is_allowed) {
  std::thread worker([] {
    worker_id = static_cast<uint32_t>(::gettid());
    spin_until_told();
  });
  while (worker_id == 0) std::this_thread::yield();
  NativeStacks stacks;
  const bool is_allowed = PerfSnapshots(0).error() == 0;
  // More than the ring holds at once.
  for (int seen = 0; is_allowed && seen < 20;) {
    const std::string functions = functions_of(stacks.look(worker_id, std::nullopt));
    if (functions.find(" unwinder_test::spin_until_told ") == std::string::npos) continue;
    EXPECT(!stacks.was_cut());
    ++seen;
  }
  worker_may_end = true;
  worker.join();
  stacks.forget(worker_id);
  EXPECT(functions_of(stacks.look(worker_id, std::nullopt)).find("spin_until_told") == std::string::npos);
}

TEST(call_sites_are_caught_after_pauses_at_a_bounded_rate_and_only_while_wanted) {
  EXPECT(clock_for_cupti() == ticks_now);
  prepare_call_sites();
  const auto clock = clock_for_cupti();
  const auto caught = [] {
    std::vector<Ticks> times;
    drain_call_sites([&](const CallSite& site) { times.push_back(site.time); });
    return times;
  };
  clock();
  EXPECT(caught().empty());

  catch_call_sites(Time(1ms).count());
  std::vector<Ticks> after_pauses;
  for (int pause = 0; pause < 3; ++pause) {
    std::this_thread::sleep_for(2ms);
    errno = EDOM;
    after_pauses.push_back(clock());
    EXPECT_EQ(errno, EDOM);
  }
  EXPECT_EQ(caught(), after_pauses);

  const Time began = monotonic_now();
  size_t count = 0;
  for (int pause = 0; pause < 100; ++pause, count += caught().size()) {
    std::this_thread::sleep_for(1ms);
    clock();
  }
  EXPECT(count >= 20 && std::cmp_less_equal(count, 17 + (monotonic_now() - began) / 5ms));

  silence_call_sites();
  std::this_thread::sleep_for(6ms);
  clock();
  EXPECT(caught().empty());
}

}  // namespace unwinder_test
