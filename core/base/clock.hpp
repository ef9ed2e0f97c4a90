// The host's clocks, and deadlines.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace gpu_profile {

// A duration, or an instant on a clock that its name or comment gives.
using Time = std::chrono::nanoseconds;
using namespace std::chrono_literals;

// An instant that is not reached. Small enough that adding an offset to it cannot overflow.
inline constexpr Time never = Time::max() / 2;

inline Time read_clock(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

// "The monotonic clock" everywhere in this project: NTP neither steps nor slews it.
inline Time monotonic_now() {
  return read_clock(CLOCK_MONOTONIC_RAW);
}

inline Time wall_now() {
  return read_clock(CLOCK_REALTIME);
}

class Deadline {
 public:
  explicit Deadline(Time from_now) : instant_(monotonic_now() + from_now) {}

  [[nodiscard]] Time left() const { return std::max(instant_ - monotonic_now(), Time(0)); }
  [[nodiscard]] bool passed() const { return left() == Time(0); }
  // For poll(), in milliseconds. At most an hour, so a caller has to check passed() afterwards.
  [[nodiscard]] int poll_timeout() const {
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(std::min<Time>(left(), 1h)).count());
  }
  bool operator<(const Deadline& other) const { return instant_ < other.instant_; }

 private:
  Time instant_;
};

}  // namespace gpu_profile
