#include "core/recording/ticks.hpp"

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {

void choose_tick_source() {
#ifdef __x86_64__
  // The kernel takes a counter that it has found unstable off this list.
  const std::string sources =
      read_small_file("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  for (const std::string& source : split(trim(sources), ' ')) ticks_are_tsc |= source == "tsc";
#endif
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
