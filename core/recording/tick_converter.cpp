#include "core/recording/tick_converter.hpp"

namespace gpu_profile::recording {
namespace {

double rate_between(const Anchor& start, const Anchor& end) {
  return start.ticks == end.ticks ? 1
                                  : static_cast<double>(end.monotonic_ns - start.monotonic_ns) /
                                        static_cast<double>(end.ticks - start.ticks);
}

}  // namespace

void TickConverter::add(const Anchor& anchor) {
  if (anchor.monotonic_ns < 0 || anchor.monotonic_ns > plausible_ns) return;
  if (anchors_.empty() ||
      (anchor.ticks > anchors_.back().ticks && anchor.monotonic_ns > anchors_.back().monotonic_ns)) {
    anchors_.push_back(anchor);
  }
}

ClockLine<Ticks> TickConverter::line_at(Ticks ticks) const {
  if (anchors_.empty()) return {};
  const auto after = std::upper_bound(anchors_.begin(), anchors_.end(), ticks,
                                      [](Ticks value, const Anchor& anchor) { return value < anchor.ticks; });
  const double average = rate_between(anchors_.front(), anchors_.back());
  if (after == anchors_.begin()) return {0, after->ticks, after->ticks, Time(after->monotonic_ns), average};
  const Anchor& before = after[-1];
  if (after == anchors_.end())
    return {before.ticks, UINT64_MAX, before.ticks, Time(before.monotonic_ns), average};
  return {before.ticks, after->ticks, before.ticks, Time(before.monotonic_ns), rate_between(before, *after)};
}

}  // namespace gpu_profile::recording
