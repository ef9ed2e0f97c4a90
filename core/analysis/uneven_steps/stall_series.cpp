#include "core/analysis/uneven_steps/stall_series.hpp"

#include <map>

namespace gpu_profile {
namespace {

// A period has stalls in this many of its turns. Among many random stalls a few fit some period by chance, so
// it also needs this many, or half of all.
constexpr Percent least_turns_that_stall{80};
constexpr size_t stalls_that_are_no_chance = 5;
// Periods are tried that lie between a stall and one of its next few, and of those only the commonest.
constexpr size_t stalls_looked_ahead = 4, most_periods_tried = 8;
constexpr size_t most_periods = 3;
// A neighbour that is slow by less than this much of a stall only feels its effects, and is not counted with
// it.
constexpr Percent least_part_of_stall{10};
// A stall that is this much of its series' usual one has another cause besides.
constexpr Percent stall_with_two_causes{160};
// Beside the stalls that lose the most, one of less than this part of their length is noise.
constexpr int usual_over_least_stall = 4;
// Stalls whose count starts again, as in each epoch, have a period if this many of the distances between them
// are the same. In time, that is within 5%.
constexpr Percent least_equal_distances{70}, most_spread_of_distances{5};

template <class Place>
std::optional<Place> common_distance(const std::vector<StallEvent>& events, Place StallEvent::*place,
                                     Percent spread) {
  if (events.size() < least_recurring_stalls) return std::nullopt;
  std::vector<Place> distances;
  for (size_t event = 1; event < events.size(); ++event)
    distances.push_back(events[event].*place - events[event - 1].*place);
  const Place usual = median(distances);
  const auto equal = std::count_if(distances.begin(), distances.end(), [&](Place one) {
    return !exceeds(std::max(one, usual) - std::min(one, usual), spread, usual);
  });
  return reaches(static_cast<size_t>(equal), least_equal_distances, distances.size()) ? std::optional(usual)
                                                                                      : std::nullopt;
}

std::vector<size_t> common_periods(const std::vector<StallEvent>& events) {
  std::map<size_t, size_t> counts;
  for (size_t event = 0; event < events.size(); ++event) {
    for (size_t later = event + 1; later < std::min(events.size(), event + 1 + stalls_looked_ahead); ++later)
      ++counts[events[later].last - events[event].last];
  }
  std::vector<size_t> periods;
  for (const auto& [period, count] : counts) periods.push_back(period);
  std::stable_sort(periods.begin(), periods.end(), [&](size_t a, size_t b) { return counts[a] > counts[b]; });
  periods.resize(std::min(periods.size(), most_periods_tried));
  return periods;
}

// Takes the series with the most events out of `events`.
std::optional<StallSeries> take_periodic(std::vector<StallEvent>& events, size_t steps) {
  size_t most = 0, period = 0, phase = 0;
  for (const size_t tried : common_periods(events)) {
    std::map<size_t, size_t> by_phase;
    for (const StallEvent& event : events) ++by_phase[event.last % tried];
    for (const auto& [rest, count] : by_phase) {
      if (count > most && count >= least_recurring_stalls &&
          reaches(count, least_turns_that_stall, steps / tried) &&
          (count >= stalls_that_are_no_chance || 2 * count >= events.size()))
        std::tie(most, period, phase) = std::tie(count, tried, rest);
    }
  }
  if (most == 0) return std::nullopt;
  std::vector<Time> lengths;
  for (const StallEvent& event : events) {
    if (event.last % period == phase) lengths.push_back(event.excess);
  }
  const Time usual = median(std::move(lengths));
  StallSeries series{{}, period};
  for (StallEvent& event : events) {
    if (event.last % period != phase) continue;
    StallEvent& part = series.events.emplace_back(event);
    if (reaches(event.excess, stall_with_two_causes, usual)) part.excess = usual;
    event.excess -= part.excess;
  }
  std::erase_if(events, [](const StallEvent& event) { return event.excess == Time(0); });
  return series;
}

// The usual one is that at which the largest have lost half of the time.
Time usual_excess(const StallSeries& series) {
  std::vector<Time> largest_first;
  for (const StallEvent& event : series.events) largest_first.push_back(event.excess);
  std::sort(largest_first.begin(), largest_first.end(), std::greater<>());
  auto usual = largest_first.begin();
  for (Time sum = *usual, all = series.excess(); 2 * sum < all; sum += *usual) ++usual;
  return *usual;
}

}  // namespace

Time StallSeries::excess() const {
  Time sum{0};
  for (const StallEvent& event : events) sum += event.excess;
  return sum;
}

std::optional<Time> StallSeries::interval() const {
  return common_distance(events, &StallEvent::at, most_spread_of_distances);
}

std::vector<StallEvent> stall_events(const StepStatistics& steps, const std::vector<Time>& excesses) {
  std::vector<StallEvent> events;
  Time now{0};
  for (size_t index = 0, summed = 0; index < steps.stalls.size(); ++index) {
    const auto [step, has_more_work, span] = steps.stalls[index];
    for (; steps.warm_up + summed < step; ++summed) now += steps.lengths[summed];
    if (excesses[index] <= Time(0)) continue;
    if (events.empty() || events.back().last + 1 < step) events.push_back({step, step, now});
    StallEvent& event = events.back();
    if (!reaches(event.excess, least_part_of_stall, excesses[index])) event.first = step;
    if (reaches(excesses[index], least_part_of_stall, divided(event.excess, step - event.first)))
      event.last = step;
    event.excess += excesses[index];
    event.has_more_work |= has_more_work;
  }
  return events;
}

std::vector<StallSeries> series_of(std::vector<StallEvent> events, const StepStatistics& steps) {
  std::vector<StallSeries> all;
  while (all.size() < most_periods) {
    std::optional<StallSeries> series = take_periodic(events, steps.lengths.size());
    if (!series) break;
    all.push_back(std::move(*series));
  }
  // Twice, since frequent short stalls may lose as much as a few long ones.
  for (int round = 0; round < 2 && !events.empty(); ++round) {
    StallSeries& rest = all.emplace_back(StallSeries{events, {}});
    const auto is_short = [usual = usual_excess(rest)](const StallEvent& event) {
      return event.excess * usual_over_least_stall < usual;
    };
    std::erase_if(rest.events, is_short);
    std::erase_if(events, std::not_fn(is_short));
    rest.period = common_distance(rest.events, &StallEvent::last, Percent{0});
  }
  return all;
}

}  // namespace gpu_profile
