// The clock of every record.
#pragma once

#include "core/base/clock.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile {

using recording::Ticks;

// Set by choose_tick_source before the first record, and never again.
inline bool ticks_are_tsc = false;
#ifdef __aarch64__
// Arm's counter runs at 1 GHz on Grace, and at as little as 25 MHz elsewhere. This makes a tick about a
// nanosecond on all of them, so that CUPTI does not round a kernel's times to the counter's steps.
inline Ticks ticks_per_count = 1;
#endif

// The time stamp counter (on aarch64, the generic timer's) if the kernel finds it steady and equal on all
// cores, else the monotonic clock. CUPTI's own clock would be CLOCK_REALTIME, which NTP steps.
void choose_tick_source();

inline Ticks ticks_now() {
#if defined(__x86_64__)
  if (ticks_are_tsc) return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  if (ticks_are_tsc) {
    Ticks count = 0;
    // Without the barrier, the processor may read the counter long before its turn.
    asm volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(count));
    return count * ticks_per_count;
  }
#endif
  return static_cast<Ticks>(monotonic_now().count());
}

recording::Anchor take_anchor();

}  // namespace gpu_profile
