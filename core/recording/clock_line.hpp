// One straight piece of the map from one clock to another.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/clock.hpp"

namespace gpu_profile::recording {

// Any real clock is far inside this, and sums of a few such values cannot overflow.
inline constexpr int64_t plausible_ns = never.count() / 8;

template <class Instant>
struct ClockLine {
  Instant from{}, until{};  // it holds from the one up to the other
  Instant origin{};
  Time at_origin{0};
  double slope = 0;

  [[nodiscard]] bool holds(Instant instant) const { return instant >= from && instant < until; }
  [[nodiscard, gnu::always_inline]] Time at(Instant instant) const {
    constexpr auto limit = static_cast<double>(plausible_ns);
    const auto elapsed = static_cast<int64_t>(static_cast<uint64_t>(instant) - static_cast<uint64_t>(origin));
    const double rise = std::clamp(static_cast<double>(elapsed) * slope, -limit, limit);
    return at_origin + Time(static_cast<int64_t>(rise + std::copysign(0.5, rise)));
  }
};

}  // namespace gpu_profile::recording
