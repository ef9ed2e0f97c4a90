#include "core/recording/tick_converter.hpp"

#include <cmath>

namespace gpu_profile::recording {
namespace {

// Any real clock is far inside this, and sums of a few such values cannot overflow.
constexpr int64_t plausible_ns = never.count() / 8;

Time along(const Anchor& from, const Anchor& rate_start, const Anchor& rate_end, Ticks ticks) {
  const double rate = rate_start.ticks == rate_end.ticks
                          ? 1
                          : static_cast<double>(rate_end.monotonic_ns - rate_start.monotonic_ns) /
                                static_cast<double>(rate_end.ticks - rate_start.ticks);
  const double elapsed = static_cast<double>(static_cast<int64_t>(ticks - from.ticks)) * rate;
  constexpr auto limit = static_cast<double>(plausible_ns);
  return Time(from.monotonic_ns + std::llround(std::clamp(elapsed, -limit, limit)));
}

}  // namespace

void TickConverter::add(const Anchor& anchor) {
  if (anchor.monotonic_ns < 0 || anchor.monotonic_ns > plausible_ns) return;
  if (anchors_.empty() ||
      (anchor.ticks > anchors_.back().ticks && anchor.monotonic_ns > anchors_.back().monotonic_ns)) {
    anchors_.push_back(anchor);
  }
}

Time TickConverter::monotonic(Ticks ticks) const {
  if (anchors_.empty()) return Time(0);
  const auto after = std::upper_bound(anchors_.begin(), anchors_.end(), ticks,
                                      [](Ticks value, const Anchor& anchor) { return value < anchor.ticks; });
  if (after == anchors_.begin()) return along(anchors_.front(), anchors_.front(), anchors_.back(), ticks);
  if (after == anchors_.end()) return along(anchors_.back(), anchors_.front(), anchors_.back(), ticks);
  return along(after[-1], after[-1], *after, ticks);
}

}  // namespace gpu_profile::recording
