#include "core/recording/ticks.hpp"

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {

void choose_tick_source() {
#ifdef __aarch64__
  constexpr std::string_view counter = "arch_sys_counter";
  uint64_t hertz = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(hertz));
  if (hertz != 0) ticks_per_count = std::max<Ticks>(Time(1s).count() / hertz, 1);
#else
  constexpr std::string_view counter = "tsc";
#endif
  // The kernel takes a counter that it has found unstable off this list.
  const std::string sources =
      read_small_file("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  for (const std::string& source : split(trim(sources), ' ')) ticks_are_tsc |= source == counter;
}

recording::Anchor take_anchor() {
  // The tightest of a few tries, in case the thread is interrupted between the clocks.
  recording::Anchor best{};
  Ticks best_gap = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Ticks before = ticks_now();
    const Time monotonic = monotonic_now();
    const Ticks gap = ticks_now() - before;
    if (gap >= best_gap) continue;
    best_gap = gap;
    best = {ticks_are_tsc ? before + gap / 2 : static_cast<Ticks>(monotonic.count()), monotonic.count(),
            wall_now().count()};
  }
  return best;
}

}  // namespace gpu_profile
