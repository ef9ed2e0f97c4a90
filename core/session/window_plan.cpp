#include "core/session/window_plan.hpp"

namespace gpu_profile {

using recording::StopCause;

// This bounds the memory of a plan, also where a message or a recording names a window far ahead.
constexpr uint32_t most_windows = 1'000'000;

WindowPlan::WindowPlan(Settings settings) : settings_(std::move(settings)) {
  settings_.windows = std::min(settings_.windows, most_windows);
  if (settings_.start.kind == Trigger::Kind::time) open(1, settings_.start.time);
}

void WindowPlan::open(uint32_t index, Time at) {
  if (index == 0 || index > count() + 1 || (index > count() && !may_open_more()) || at >= never) return;
  if (index > count()) {
    close(count(), at, StopCause::program);
    windows_.push_back({index, {at, never}});
  }
  Interval& span = windows_[index - 1].span;
  span.start = std::min(span.start, at);
  if (settings_.stop.kind == Trigger::Kind::time)
    close(index, span.start + settings_.stop.time, StopCause::duration);
}

void WindowPlan::close(uint32_t index, Time at, StopCause cause) {
  if (index == 0 || index > count() || at >= windows_[index - 1].span.end) return;
  Window& window = windows_[index - 1];
  if (window.is_cancelled()) return;
  window.span.end = std::max(at, window.span.start);
  window.cause = cause;
  if (window.is_cancelled()) ++called_off_;
}

void WindowPlan::adopt(const Window& window) {
  // With --gpu-profile-keep, the first windows may have been forgotten.
  if (window.index == 0 || window.index > most_windows) return;
  while (count() < window.index) windows_.push_back({count() + 1, {never, never}});
  Window& own = windows_[window.index - 1];
  own.span.start = std::min(own.span.start, window.span.start);
  close(window.index, window.span.end, window.cause);
}

void WindowPlan::advance(Time now) {
  // Not after the site's limit, which holds for the whole job.
  while (settings_.start.kind == Trigger::Kind::time && may_open_more() && windows_.back().span.end <= now &&
         windows_.back().cause != StopCause::max_job_size && windows_.back().cause != StopCause::exit) {
    open(count() + 1, windows_.back().span.end + settings_.start.time);
  }
}

}  // namespace gpu_profile
