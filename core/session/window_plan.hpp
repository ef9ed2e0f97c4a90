// Turns triggers into windows. The first agent keeps the plan that counts; a collector with no agent
// keeps one of its own, and the analysis replays one from the recordings.
#pragma once

#include <vector>

#include "core/base/intervals.hpp"
#include "core/options/options.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {

// CUPTI slows the first step after it is enabled, so that happens this long before a window.
inline constexpr Time lead_in = 1s;
// How far apart the ranks' hosts may be at a trigger that only some of them raise.
inline constexpr Time trigger_margin = 2s;
// Recording goes on for this long after any other stop, which covers the error of the hosts' clocks.
inline constexpr Time clock_margin = 50ms;

struct Window {
  uint32_t index = 1;
  Interval span;  // ends at `never` until its stop is known
  recording::StopCause cause = recording::StopCause::exit;

  // Until when it is recorded, which covers the error of the clocks and ranks that lag.
  [[nodiscard]] Time recorded_until() const {
    return span.end + (cause == recording::StopCause::program ? trigger_margin : clock_margin);
  }
  // By 'gpu-profile stop', before it had opened. It keeps its number, and counts towards no limit.
  [[nodiscard]] bool is_cancelled() const {
    return cause == recording::StopCause::command && span.start == span.end;
  }
  bool operator==(const Window&) const = default;
  void serialize(auto& archive) { archive(index, span, cause); }
};

// Its times count from the launch. A program's Nth trigger is for window N on every rank, so the
// same news may come from many, in any order: the earliest start and the earliest stop hold.
class WindowPlan {
 public:
  explicit WindowPlan(Settings settings);

  void open(uint32_t index, Time at);
  void close(uint32_t index, Time at, recording::StopCause cause);
  // As another plan has it.
  void adopt(const Window& window);

  // Adds the windows that follow a delay, up to the first that has not closed by `now`.
  void advance(Time now);

  [[nodiscard]] const std::vector<Window>& windows() const { return windows_; }
  [[nodiscard]] uint32_t count() const { return static_cast<uint32_t>(windows_.size()); }
  [[nodiscard]] bool may_open_more() const { return count() - called_off_ < settings_.windows; }

 private:
  Settings settings_;
  std::vector<Window> windows_;
  uint32_t called_off_ = 0;
};

}  // namespace gpu_profile
