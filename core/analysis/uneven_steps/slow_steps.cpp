#include "core/analysis/uneven_steps/slow_steps.hpp"

#include <fmt/core.h>

#include "core/analysis/host/delay_text.hpp"
#include "core/analysis/uneven_steps/stall_series.hpp"

namespace gpu_profile {
namespace {

// By the number of stalls, from one on. Any host has a hiccup or two, so those have to cost more.
constexpr std::array least_cost_of_stalls{Percent{10}, Percent{5}, Percent{3}};
// A straggler, or a larger batch, explains a stall if it leaves less than this much of it.
constexpr Percent least_rest_of_stall{30};
// Stalls are given one length if the longest is no more than this much of the shortest.
constexpr Percent most_spread_of_like_stalls{150};
// A sentence lists this many steps.
constexpr size_t most_steps_listed = 5;
// What the host fetches in a stall is mentioned if it is this large, and this many times the usual.
constexpr uint64_t least_fetched_bytes = 1'000'000, fetched_over_usual = 10;

std::string ordinal(size_t number) {
  constexpr std::array endings{"th", "st", "nd", "rd"};
  const size_t last = number % 10;
  return format_count(number) + endings.at(number / 10 % 10 == 1 || last > 3 ? 0 : last);
}

// "Every 10th step stalls for 700 ms".
std::string what_happens(const StallSeries& series, bool computes, size_t steps) {
  size_t count = 0;
  std::vector<std::string> numbers;
  std::vector<Time> lengths;
  for (const StallEvent& event : series.events) {
    count += event.last - event.first + 1;
    numbers.push_back(event.first == event.last ? std::to_string(event.first)
                                                : fmt::format("{}-{}", event.first, event.last));
    lengths.push_back(event.excess);
  }
  const size_t in_a_row = count / series.events.size();
  const std::optional<Time> interval = in_a_row == 1 ? series.interval() : std::nullopt;
  const bool is_plural = series.period ? in_a_row > 1 : !interval && count > 1;
  const std::string subject = series.period
                                  ? is_plural ? fmt::format("{} steps in every {}", in_a_row, *series.period)
                                              : "Every " + ordinal(*series.period) + " step"
                              : interval ? "About every " + format_time(*interval) + " a step"
                              : numbers.size() > most_steps_listed
                                  ? fmt::format("{} of {} steps", format_count(count), format_count(steps))
                                  : (is_plural ? "Steps " : "Step ") + join(numbers, ", ");
  const Time shortest = quantile(lengths, 0), longest = quantile(lengths, 1);
  const std::string how_long = exceeds(longest, most_spread_of_like_stalls, shortest)
                                   ? format_time(shortest) + " to " + format_time(longest)
                                   : format_time(median(lengths));
  return fmt::format(fmt::runtime(computes ? "{} take{} {} longer{}" : "{} stall{} for {}{}"), subject,
                     is_plural ? "" : "s", how_long,
                     series.events.size() > 1 ? is_plural ? " at a time" : ""
                     : is_plural              ? " together"
                                              : "");
}

// Each part's time in the slow steps of the average rank, beyond that in as many other steps.
Breakdown excess_by_part(const RankGroup& ranks, const StepGrid& grid) {
  const double slow_over_others =
      static_cast<double>(grid.slow_steps) / static_cast<double>(grid.steady_steps - grid.slow_steps);
  Breakdown slow = breakdown({});
  for (const RankSummary* rank : ranks) slow += breakdown(rank->slow, rank->steady.is_split());
  const Breakdown steady = steady_breakdown(ranks);
  for (size_t part = 0; part < slow.size(); ++part) {
    const Time excess = slow[part].time - scaled(steady[part].time - slow[part].time, slow_over_others);
    slow[part].time = divided(std::max(excess, Time(0)), ranks.size());
  }
  return slow;
}

class StallJudge {
 public:
  StallJudge(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks, const LineBook& book)
      : steps_(steps), grid_(grid), ranks_(ranks), book_(book), parts_(excess_by_part(ranks, grid)) {
    const Time ordinary =
        divided(grid.steady.length() - grid.slow.length(), grid.steady_steps - grid.slow_steps);
    for (const SlowStep& stall : steps.stalls)
      excesses_.push_back(steps.lengths[stall.step - steps.warm_up] - ordinary);
    left_ = excesses_;
  }

  // Takes out what the straggler has charged, and tells its period.
  void account_for(Finding& straggler) {
    std::map<size_t, Time> due = straggler.charges.in_slow_cells;
    std::vector<Time> explained(left_.size());
    for (size_t index = 0; index < left_.size(); ++index) {
      const auto cell = due.find(steps_.stalls[index].step / grid_.steps_in_cell);
      if (cell == due.end()) continue;
      const Time paid = std::min(std::max(cell->second, Time(0)), left_[index]);
      cell->second -= paid;
      left_[index] -= paid;
      if (reaches(paid, least_rest_of_stall, excesses_[index])) explained[index] = paid;
      if (!reaches(left_[index], least_rest_of_stall, excesses_[index])) left_[index] = Time(0);
    }
    const std::vector<StallEvent> events = stall_events(steps_, explained);
    const std::vector<StallSeries> series = series_of(events, steps_);
    if (series.empty() || !series[0].period || series[0].events.size() + 1 < events.size()) return;
    straggler.period = series[0].period;
    straggler.text += " That happens in every " + ordinal(series[0].period.value_or(0)) + " step.";
  }

  void add_findings(Findings& findings) const {
    const std::vector<StallEvent> events = stall_events(steps_, left_);
    Time with_more_work{0};
    for (const StallEvent& event : events) with_more_work += event.has_more_work ? event.excess : Time(0);
    const double lost_part = 1 - ratio(parts_[compute_part].time, with_more_work);
    std::vector<StallSeries> all = series_of(events, steps_);
    join_alike_series(all);
    for (StallSeries& series : all) {
      // A step with a larger batch loses nothing by computing for longer.
      const bool has_dropped_compute = !series.period && drop_more_work(series, lost_part);
      if (series.events.empty()) continue;
      if (are_costly_stalls(series.events.size(), series.excess(), grid_.steady.length()))
        findings.push_back(finding_of(series, has_dropped_compute, all.size() == 1));
    }
  }

 private:
  // Among many stalls at one line, some fall on a period by chance.
  void join_alike_series(std::vector<StallSeries>& all) const {
    const auto line_of = [&](const StallSeries& series) {
      const Lines lines = lines_in(series, ranks_);
      return lines.empty() ? LineTime::no_stack : lines[0].own_key;
    };
    const auto rest =
        std::find_if(all.begin(), all.end(), [](const StallSeries& one) { return !one.period; });
    if (rest == all.end() || all.size() == 1) return;
    const uint64_t line = line_of(*rest);
    for (StallSeries& series : all) {
      if (!series.period || line == LineTime::no_stack || series.excess() > rest->excess() ||
          line_of(series) != line)
        continue;
      for (const StallEvent& event : std::exchange(series.events, {})) rest->events.push_back(event);
    }
    std::sort(rest->events.begin(), rest->events.end(),
              [](const StallEvent& a, const StallEvent& b) { return a.first < b.first; });
    std::erase_if(all, [](const StallSeries& one) { return one.events.empty(); });
  }

  // Returns whether there was any.
  static bool drop_more_work(StallSeries& series, double lost_part) {
    bool has_any = false;
    for (StallEvent& event : series.events) {
      has_any |= event.has_more_work;
      if (event.has_more_work)
        event.excess =
            reaches(lost_part, least_rest_of_stall, 1.0) ? scaled(event.excess, lost_part) : Time(0);
    }
    std::erase_if(series.events, [](const StallEvent& event) { return event.excess == Time(0); });
    return has_any;
  }

  // The range in whose gaps the slow steps lose about that much, if there is one.
  static const IdleTime* range_losing(const RankSummary& rank, Time excess) {
    const IdleTime* nearest = nullptr;
    const auto distance = [&](const IdleTime& idle) {
      return std::chrono::abs(idle.in_slow_steps.total - excess);
    };
    for (const IdleTime& idle : rank.get<HostDelays>().idle) {
      if (distance(idle) * 2 <= excess && (nearest == nullptr || distance(idle) < distance(*nearest)))
        nearest = &idle;
    }
    return nearest;
  }

  [[nodiscard]] RankGroup ranks_idle_for(Time excess) const {
    RankGroup idle = ranks_;
    std::erase_if(idle, [&](const RankSummary* rank) {
      Time sum{0};
      for (const IdleTime& range : rank->get<HostDelays>().idle) sum += range.in_slow_steps.total;
      return 2 * sum < excess;
    });
    return idle;
  }

  [[nodiscard]] std::string fetched_phrase(const RankSummary& rank, const Tally& gaps, size_t events) const {
    const auto& delays = rank.get<HostDelays>();
    const uint64_t fetched = delays.fetched_in_slow_steps / events;
    const uint64_t usual = delays.fetched_bytes / (grid_.steady_steps - grid_.slow_steps);
    if (2 * gaps.from_gpu <= gaps.total ||
        fetched < std::max(least_fetched_bytes, fetched_over_usual * usual))
      return "";
    return ", which copies " + format_bytes(static_cast<double>(fetched)) + " from it" +
           (events > 1 ? " each time" : "");
  }

  static Lines lines_in(const StallSeries& series, const RankGroup& ranks) {
    Lines all;
    for (const RankSummary* rank : ranks) {
      for (const auto& [step, lines] : rank->get<IdleLines>().by_stall) {
        const auto event =
            std::partition_point(series.events.begin(), series.events.end(),
                                 [step = step](const StallEvent& one) { return one.last < step; });
        if (event != series.events.end() && event->first <= step)
          all.insert(all.end(), lines.begin(), lines.end());
      }
    }
    return merged(std::move(all));
  }

  // Ranks whose hosts only wait for the others are not to blame, unless all do.
  static RankGroup without_waiting(const StallSeries& series, const RankGroup& idle) {
    RankGroup busy = idle;
    std::erase_if(busy, [&](const RankSummary* rank) {
      return main_reason(lines_in(series, {rank})).first == reason_of(Activity::other_ranks);
    });
    return busy.empty() ? idle : busy;
  }

  static Remedies remedies_of(const StallSeries& series, bool has_dropped_compute) {
    using enum Remedy::Part;
    Remedy remedy{.kind = Remedy::Kind::like_ordinary_steps};
    for (const StallEvent& event : series.events) {
      for (size_t step = event.first; step <= event.last; ++step) remedy.steps.push_back(step);
    }
    Remedies all;
    for (const Remedy::Part part : {idle, copy, transfer, compute}) {
      if (part != compute || !has_dropped_compute) all.emplace_back(remedy).part = part;
    }
    return all;
  }

  [[nodiscard]] Finding finding_of(const StallSeries& series, bool has_dropped_compute,
                                   bool is_only_series) const {
    const Time cost = series.excess(), per_step = divided(cost, grid_.steady_steps);
    Finding found{.kind = "slow-steps",
                  .ranks = numbers_of(ranks_),
                  .cost_total = cost,
                  .cost_per_step = per_step,
                  .text = "",
                  .period = series.period,
                  .remedies = remedies_of(series, has_dropped_compute)};
    const size_t largest = largest_part(parts_, has_dropped_compute ? compute_part + 1 : compute_part);
    const RankGroup idle = without_waiting(series, ranks_idle_for(cost));
    const bool computes = idle.empty() && largest == compute_part;
    std::string why = fmt::format("Most of the extra time is {}.", parts_[largest].name);
    if (computes) {
      why = series.events[0].has_more_work
                ? "The GPU then computes for longer."
                : "The GPU then takes longer for kernels with no more threads than usual.";
    } else if (!idle.empty()) {
      const RankSummary& rank = *idle[idle.size() / 2];
      const IdleTime* where = range_losing(rank, cost);
      found.kind = "idle-gap";
      found.ranks = numbers_of(idle);
      found.range = where == nullptr ? RangePath() : where->range;
      const bool is_in_ranges = where == nullptr && rank.get<HostDelays>().idle.size() > 1;
      const Explanation explained = explain_gaps(lines_in(series, idle), found.range, rank, book_);
      explained.give_to(found);
      const bool is_explained = explained.where || !explained.reason.empty();
      const std::string fetched = where != nullptr && is_only_series && !is_explained
                                      ? fetched_phrase(rank, where->in_slow_steps, series.events.size())
                                      : "";
      why = fmt::format("{} GPU {}{}{}.{}",
                        idle.size() < ranks_.size() ? "On " + name_ranks(found.ranks) + " the" : "The",
                        is_explained ? "is idle" : "then waits for the host", in_range(found.range), fetched,
                        is_in_ranges && !is_explained ? "" : " " + explained.text);
    }
    found.text =
        fmt::format("{}, which costs {} a step ({}). {}", what_happens(series, computes, grid_.steady_steps),
                    format_time(per_step), format_share(per_step, steps_.mean), why);
    return found;
  }

  const StepStatistics& steps_;
  const StepGrid& grid_;
  const RankGroup& ranks_;
  const LineBook& book_;
  Breakdown parts_;
  std::vector<Time> excesses_, left_;  // by stall
};

}  // namespace

bool are_costly_stalls(size_t count, Time lost, Time whole) {
  return count > 0 &&
         reaches(lost, least_cost_of_stalls.at(std::min(count, least_cost_of_stalls.size()) - 1), whole);
}

void find_slow_steps(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                     const LineBook& book, Findings& findings) {
  if (grid.slow_steps == 0) return;
  StallJudge judge(steps, grid, ranks, book);
  for (Finding& earlier : findings) {
    if (!earlier.charges.in_slow_cells.empty()) judge.account_for(earlier);
  }
  judge.add_findings(findings);
}

}  // namespace gpu_profile
