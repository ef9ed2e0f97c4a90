// Sorts the steps that stall into series: those that come at a fixed period, and the rest.
#pragma once

#include "core/model/step_grid.hpp"

namespace gpu_profile {

// One slow step, or several in a row.
struct StallEvent {
  size_t first = 0, last = 0;  // counted from the first of all steps
  Time at{0};                  // the steps' time before it
  Time excess{0};
  bool has_more_work = false;
};

struct StallSeries {
  std::vector<StallEvent> events;  // in order; not empty
  std::optional<size_t> period;

  [[nodiscard]] Time excess() const;
  // The time from one to the next, if that is always about the same.
  [[nodiscard]] std::optional<Time> interval() const;
};

// Three stalls show that they recur.
inline constexpr size_t least_recurring_stalls = 3;

// `excesses` has what is left to explain of each of the steps' stalls.
std::vector<StallEvent> stall_events(const StepStatistics& steps, const std::vector<Time>& excesses);

// Where two periods meet in one step, each series gets its part. Events that are noise beside the others are
// in none.
std::vector<StallSeries> series_of(std::vector<StallEvent> events, const StepStatistics& steps);

}  // namespace gpu_profile
