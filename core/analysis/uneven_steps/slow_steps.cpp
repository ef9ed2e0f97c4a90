#include "core/analysis/uneven_steps/slow_steps.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/analysis/host/delay_text.hpp"

namespace gpu_profile {
namespace {

// Three stalls show that they recur. Any host has a hiccup or two, so fewer have to cost far more.
constexpr size_t least_recurring_stalls = 3;
constexpr Percent least_cost_of_stalls{3}, least_cost_of_one_stall{10};
// Beside the stalls that lose the most, one of less than this part of their length is noise.
constexpr int usual_over_least_stall = 4;
// Stalls have a period if this many of the distances between them are the same. In time, that is within 5%.
constexpr Percent least_equal_distances{70}, most_spread_of_distances{5};
// Stalls are given one length if the longest is no more than this much of the shortest.
constexpr Percent most_spread_of_like_stalls{150};
// A sentence lists this many steps.
constexpr size_t most_steps_listed = 5;
// What the host fetches in a stall is mentioned if it is this large, and this many times the usual.
constexpr uint64_t least_fetched_bytes = 1'000'000, fetched_over_usual = 10;

// One slow step, or several in a row.
struct StallEvent {
  size_t first = 0, last = 0;  // counted from the first of all steps
  Time at{0};                  // the steps' time before it
  Time excess{0};
};

std::vector<StallEvent> stall_events(const StepStatistics& steps, Time ordinary) {
  std::vector<StallEvent> events;
  Time now{0};
  for (size_t step = steps.warm_up; const Time length : steps.lengths) {
    if (length > steps.slow_from) {
      if (events.empty() || events.back().last + 1 < step) events.push_back({step, step, now});
      events.back().last = step;
      events.back().excess += length - ordinary;
    }
    now += length;
    ++step;
  }
  return events;
}

// The usual one is that at which the largest have lost half of the time.
std::vector<StallEvent> without_noise(std::vector<StallEvent> events) {
  std::vector<Time> largest_first;
  for (const StallEvent& event : events) largest_first.push_back(event.excess);
  std::sort(largest_first.begin(), largest_first.end(), std::greater<>());
  const Time all = std::accumulate(largest_first.begin(), largest_first.end(), Time(0));
  auto usual = largest_first.begin();
  for (Time sum = *usual; 2 * sum < all; sum += *usual) ++usual;
  std::erase_if(events,
                [&](const StallEvent& event) { return event.excess * usual_over_least_stall < *usual; });
  return events;
}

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

std::string ordinal(size_t number) {
  constexpr std::array endings{"th", "st", "nd", "rd"};
  const size_t last = number % 10;
  return format_count(number) + endings.at(number / 10 % 10 == 1 || last > 3 ? 0 : last);
}

struct Subject {
  std::string words;  // "Every 10th step"
  bool is_plural = false;
};

Subject subject_of(const std::vector<StallEvent>& events, std::optional<size_t> period, size_t steps) {
  if (period) return {"Every " + ordinal(*period) + " step"};
  if (const auto every = common_distance(events, &StallEvent::at, most_spread_of_distances))
    return {"About every " + format_time(*every) + " a step"};
  size_t count = 0;
  std::vector<std::string> numbers;
  for (const auto& [first, last, at, excess] : events) {
    count += last - first + 1;
    numbers.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  if (events.size() > most_steps_listed)
    return {fmt::format("{} of {} steps", format_count(count), format_count(steps)), true};
  return {(count > 1 ? "Steps " : "Step ") + join(numbers, ", "), count > 1};
}

// Each part's time in the slow steps of all ranks, beyond that in as many other steps.
Breakdown excess_by_part(const RankGroup& ranks, const StepGrid& grid) {
  const double slow_over_others =
      static_cast<double>(grid.slow_steps) / static_cast<double>(grid.steady_steps - grid.slow_steps);
  Breakdown slow = breakdown({});
  for (const RankSummary* rank : ranks) {
    // Divided as the rank's steady time is.
    GpuTime own = rank->slow;
    own.unmatched = rank->steady.is_split() ? Time(0) : own.exposed_comm();
    slow += breakdown(own);
  }
  const Breakdown steady = steady_breakdown(ranks);
  for (size_t part = 0; part < slow.size(); ++part)
    slow[part].time =
        std::max(slow[part].time - scaled(steady[part].time - slow[part].time, slow_over_others), Time(0));
  return slow;
}

const RankSummary& idlest_in_stalls(const RankGroup& ranks) {
  return **std::max_element(ranks.begin(), ranks.end(), [](const RankSummary* a, const RankSummary* b) {
    return a->get<HostDelays>().in_slow_steps.gaps.total < b->get<HostDelays>().in_slow_steps.gaps.total;
  });
}

std::string about_idle_stalls(const RankSummary& rank, const RangePath& range, const StepGrid& grid,
                              size_t events) {
  const auto& delays = rank.get<HostDelays>();
  const uint64_t fetched = delays.fetched_in_slow_steps / events;
  const Tally& gaps = delays.in_slow_steps.gaps;
  const bool fetches =
      2 * gaps.from_gpu > gaps.total && fetched >= least_fetched_bytes &&
      fetched >= fetched_over_usual * (delays.fetched_bytes / (grid.steady_steps - grid.slow_steps));
  return fmt::format("The GPU then waits for the host{}{}. {}", in_range(range),
                     fetches ? ", which copies " + format_bytes(static_cast<double>(fetched)) + " from it" +
                                   (events > 1 ? " each time" : "")
                             : "",
                     advice_on_idle_gaps(range, rank));
}

}  // namespace

void find_slow_steps(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                     Findings& findings) {
  if (grid.slow_steps == 0) return;
  const Time ordinary =
      divided(grid.steady.length() - grid.slow.length(), grid.steady_steps - grid.slow_steps);
  const Time excess = grid.slow.length() - ordinary * static_cast<int64_t>(grid.slow_steps);
  const std::vector<StallEvent> events = without_noise(stall_events(steps, ordinary));
  const std::optional<size_t> period = common_distance(events, &StallEvent::last, Percent{0});
  const Subject subject = subject_of(events, period, grid.steady_steps);

  Time cost = excess;
  for (Finding& earlier : findings) {
    cost -= earlier.charges.in_slow_steps;
    if (2 * earlier.charges.in_slow_steps < excess) continue;
    earlier.period = period;
    if (period) earlier.text += " That happens in every " + ordinal(*period) + " step.";
    return;
  }
  // A step with a larger batch loses nothing, and nor does one that reads a prompt.
  Breakdown parts = excess_by_part(ranks, grid);
  if (!period || steps.evidence == StepEvidence::tokens) {
    cost -= scaled(excess, ratio(parts[compute_part].time, sum_of(parts)));
    parts[compute_part].time = Time(0);
  }
  const Percent least =
      events.size() >= least_recurring_stalls ? least_cost_of_stalls : least_cost_of_one_stall;
  if (sum_of(parts) == Time(0) || !reaches(cost, least, grid.steady.length())) return;

  std::vector<Time> lengths;
  for (const StallEvent& event : events) lengths.push_back(event.excess);
  const TimePart& largest = *std::max_element(
      parts.begin(), parts.end(), [](const TimePart& a, const TimePart& b) { return a.time < b.time; });
  const bool is_idle = &largest == &parts[idle_part];
  const RankSummary& idlest = idlest_in_stalls(ranks);
  const IdleTime& idle = idlest.get<HostDelays>().in_slow_steps;
  // Where the host was is known only if one range has most of the gaps.
  const RangePath range = is_idle && 2 * idle.gaps.total > idlest.slow.idle ? idle.range : RangePath();
  const bool are_alike = !exceeds(quantile(lengths, 1), most_spread_of_like_stalls, quantile(lengths, 0));
  const std::string how_long =
      are_alike ? format_time(median(lengths))
                : format_time(quantile(lengths, 0)) + " to " + format_time(quantile(lengths, 1));
  const bool computes = &largest == &parts[compute_part];
  const Time per_step = divided(cost, grid.steady_steps);
  findings.push_back(
      {.kind = is_idle ? "idle-gap" : "slow-steps",
       .ranks = numbers_of(ranks),
       .range = range,
       .cost_total = cost,
       .cost_per_step = per_step,
       .text = fmt::format("{} {}{} {}{}, which costs {} a step ({}). {}", subject.words,
                           computes ? "take" : "stall", subject.is_plural ? "" : "s", computes ? "" : "for ",
                           how_long + (computes ? " longer" : ""), format_time(per_step),
                           format_share(per_step, steps.mean),
                           is_idle ? about_idle_stalls(idlest, range, grid, events.size())
                                   : fmt::format("Most of the extra time goes to {}.", largest.name)),
       .period = period});
}

}  // namespace gpu_profile
