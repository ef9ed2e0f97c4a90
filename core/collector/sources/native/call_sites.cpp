#include "core/collector/sources/native/call_sites.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <vector>

#include "core/collector/sources/native/safe_memory.hpp"

namespace gpu_profile {
namespace {

// All in milliseconds. After a pause between two readings of the clock, either a call is beginning that ends
// an idle gap, or a long call is ending, after which one may begin. Those are the calls that matter most.
constexpr Ticks shortest_pause = 1;
// A copy takes some microseconds, so a thread makes one this often at most, on average, and saves up for a
// few in a row. A pause of this length has therefore always earned its copy.
constexpr Ticks copy_period = 5;
constexpr Ticks most_saved_copies = 16;
// A thread that never pauses makes one this often, at random.
constexpr Ticks random_period = 10;

// They are emptied every 50 ms, so this also bounds the cost of unwinding, however many threads there are.
constexpr size_t call_site_slot_count = 32;
// The frames of the driver and of CUPTI come first. Only the pages that a stack fills are ever touched.
constexpr size_t call_site_stack_size = 64 << 10;

struct CallSiteSlot {
  enum class State : uint8_t { free, filling, full };
  std::atomic<State> state{State::free};
  CallSite site;
  std::array<char, call_site_stack_size> stack;
};
using CallSiteSlots = std::array<CallSiteSlot, call_site_slot_count>;

// It is never freed, since CUPTI reads the clock until the very end.
CallSiteSlots* call_site_slots = nullptr;
// In ticks; 0 while no call sites are wanted.
std::atomic<Ticks> call_site_millisecond{0};

struct CallerState {
  Ticks last_reading;
  Ticks next_random;
  Ticks paid_until;  // each copy moves this on by `copy_period`, and it may not pass the present
};
constinit thread_local CallerState caller_state{};

CallSiteSlot* take_call_site_slot() {
  for (CallSiteSlot& slot : *call_site_slots) {
    auto expected = CallSiteSlot::State::free;
    if (slot.state.load(std::memory_order_relaxed) == expected &&
        slot.state.compare_exchange_strong(expected, CallSiteSlot::State::filling))
      return &slot;
  }
  return nullptr;
}

// Returns the time after the copy.
[[gnu::noinline]] Ticks copy_call_site(CallSiteSlot& slot) {
  const int programs_errno = errno;
  const unwinding::Registers registers = unwinding::registers_here();
  const uint64_t bottom = registers.get(unwinding::stack_pointer).value_or(0);
  // The C library keeps a thread's descriptor at the top of its stack. What lies beyond may be managed
  // memory, which a reading would fetch from the GPU.
  const size_t most = std::min<size_t>(slot.stack.size(), ::pthread_self() - bottom);
  const size_t size = unwinding::copy_memory(bottom, std::span(slot.stack).first(most));
  const auto thread = static_cast<uint32_t>(::syscall(SYS_gettid));
  const Ticks now = ticks_now();
  slot.site = {now, thread, registers, std::span(slot.stack).first(size)};
  slot.state.store(CallSiteSlot::State::full, std::memory_order_release);
  errno = programs_errno;
  return now;
}

[[gnu::noinline]] Ticks consider_call_site(CallerState& caller, Ticks now, Ticks millisecond) {
  // The low bits of the clock are as good as random.
  caller.next_random = now + random_period * millisecond / 2 + now * 7919 % (random_period * millisecond);
  const Ticks period = copy_period * millisecond;
  caller.paid_until = std::max(caller.paid_until, now - std::min(now, most_saved_copies * period));
  CallSiteSlot* slot = caller.paid_until + period <= now ? take_call_site_slot() : nullptr;
  if (slot == nullptr) return now;
  caller.paid_until += period;
  return copy_call_site(*slot);
}

Ticks ticks_and_call_site() {
  const Ticks now = ticks_now();
  const Ticks millisecond = call_site_millisecond.load(std::memory_order_acquire);
  if (millisecond == 0) return now;
  CallerState& caller = caller_state;
  const Ticks pause = now - std::exchange(caller.last_reading, now);
  if (pause < shortest_pause * millisecond && now < caller.next_random) [[likely]]
    return now;
  return consider_call_site(caller, now, millisecond);
}

}  // namespace

void prepare_call_sites() {
  if (call_site_slots == nullptr) call_site_slots = new CallSiteSlots;
}

Ticks (*clock_for_cupti())() {
  return call_site_slots != nullptr ? ticks_and_call_site : ticks_now;
}

void catch_call_sites(Ticks ticks_per_millisecond) {
  call_site_millisecond = ticks_per_millisecond;
}

void silence_call_sites() {
  call_site_millisecond = 0;
}

void drain_call_sites(const std::function<void(const CallSite&)>& read) {
  std::vector<CallSiteSlot*> full;
  for (CallSiteSlot& slot : *call_site_slots) {
    if (slot.state.load(std::memory_order_acquire) == CallSiteSlot::State::full) full.push_back(&slot);
  }
  std::sort(full.begin(), full.end(), [](auto* a, auto* b) { return a->site.time < b->site.time; });
  for (CallSiteSlot* slot : full) {
    read(slot->site);
    slot->state.store(CallSiteSlot::State::free, std::memory_order_release);
  }
}

}  // namespace gpu_profile
