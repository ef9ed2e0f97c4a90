// The clock of every record.
#pragma once

#include "core/base/clock.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile {

using recording::Ticks;

// Set by choose_tick_source before the first record, and never again.
inline bool ticks_are_tsc = false;

// The time stamp counter if the kernel finds it steady and equal on all cores, else the monotonic
// clock. CUPTI's own clock would be CLOCK_REALTIME, which NTP steps.
void choose_tick_source();

inline Ticks ticks_now() {
#ifdef __x86_64__
  if (ticks_are_tsc) return __builtin_ia32_rdtsc();
#endif
  return static_cast<Ticks>(monotonic_now().count());
}

recording::Anchor take_anchor();

}  // namespace gpu_profile
