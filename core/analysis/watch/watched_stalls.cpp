#include "core/analysis/watch/watched_stalls.hpp"

#include <fmt/core.h>

#include "core/analysis/host/lines/explanation.hpp"
#include "core/analysis/uneven_steps/slow_steps.hpp"
#include "core/analysis/watch/watched_line.hpp"

namespace gpu_profile {
namespace {

// Stalls have a period if they fit it, and the history shows that of this many of them.
constexpr size_t least_stalls_on_period = 3;
// A stall at one line this often is that line's, also for a cause that strikes anywhere.
constexpr uint64_t least_stalls_of_one_line = 3;

std::optional<size_t> period_of(const WatchedStalls& stalls, const RunWatch& watch, Time usual) {
  if (stalls.count < least_stalls_on_period || stalls.last_step <= stalls.first_step) return std::nullopt;
  const uint64_t steps = stalls.last_step - stalls.first_step, period = steps / (stalls.count - 1);
  if (steps % (stalls.count - 1) != 0) return std::nullopt;
  const Time least = usual + divided(stalls.lost, stalls.count) / 4;
  size_t shown = 0;
  for (const StepStretch& stretch : watch.history) {
    if (stretch.count >= period || stretch.first > stalls.last_step) continue;
    const uint64_t to_next = (stalls.last_step - stretch.first) % period;
    if (to_next >= stretch.count || stretch.first + to_next < stalls.first_step) continue;
    if (stretch.longest < least) return std::nullopt;
    ++shown;
  }
  return shown >= least_stalls_on_period ? std::optional(period) : std::nullopt;
}

// "One step in 20 stalls for 760 ms". `verb` is in the plural.
std::string how_often(const WatchedStalls& stalls, std::optional<size_t> period, const std::string& verb) {
  const std::string mean = format_long_time(divided(stalls.lost, stalls.count));
  if (stalls.count == 1)
    return fmt::format("Step {} {}s for {}", format_count(stalls.first_step), verb, mean);
  if (period) return fmt::format("One step in {} {}s for {}", format_count(*period), verb, mean);
  return fmt::format("{} {} for {} on average, and for up to {}", counted(stalls.count, "step"), verb, mean,
                     format_long_time(stalls.longest));
}

Activity activity_in(const WatchedStalls& stalls, const StackKind& kind) {
  if (reason_of(kind.activity) == "compilation") return kind.activity;
  if (stalls.collects_garbage) return Activity::collecting;
  if (stalls.state == recording::ThreadState::gil) return Activity::awaiting_gil;
  return kind.activity != Activity::code ? kind.activity : activity_of_state(stalls.state, kind, false);
}

// A server pauses whenever it has no requests. Steps that are told by a rhythm may well be a server's, which
// may even wait by spinning.
bool may_be_idle_server(const RunWatch& watch, Activity activity) {
  if (watch.sign > StepSign::range || !may_await_requests(activity) || strikes_anywhere(activity))
    return false;
  return watch.sign != StepSign::range || activity != Activity::code;
}

bool was_told_as_hang(const WatchedStalls& stalls, const RunWatch& watch) {
  const Interval last{stalls.last_at, stalls.last_at + stalls.longest};
  return stalls.count == 1 && std::any_of(watch.alerts.begin(), watch.alerts.end(), [&](const Alert& alert) {
           return alert.kind == AlertKind::hang && alert.at > last.start && alert.since < last.end;
         });
}

}  // namespace

JudgedStalls judge_stalls(const WatchedStalls& stalls, const RunWatch& watch, const WatchedSteps& steps,
                          const RankSummary& rank) {
  using Kind = JudgedStalls::Kind;
  JudgedStalls judged{stalls, Kind::fault, {.kind = "slow-steps", .ranks = stalls.ranks, .text = ""}};
  Finding& finding = judged.finding;
  std::sort(finding.ranks.begin(), finding.ranks.end());
  finding.period = period_of(stalls, watch, steps.min);
  WatchedLine line = watched_line(stalls.stack, rank.process.user_code);
  Place& place = line.place;
  const std::string at = place.words.empty() ? "" : " " + place.words;
  const Activity activity = activity_in(stalls, line.kind);
  finding.where = place.where;
  if (stalls.last_step <= steps.warm_up) {
    judged.kind = Kind::start_up;
    finding.text = how_often(stalls, {}, "stall") + at + ", as part of the start-up.";
    return judged;
  }
  if (stalls.has_gpu_work) {
    judged.kind = Kind::other_work;
    finding.text = how_often(stalls, finding.period, "pause") + (at.empty() ? "" : "," + at) +
                   ". The GPU then has other work, such as an evaluation, which is no fault.";
    return judged;
  }
  if (!finding.period && may_be_idle_server(watch, activity) && !was_told_as_hang(stalls, watch)) {
    judged.kind = Kind::may_await_requests;
    finding.text = how_often(stalls, {}, "pause") + (at.empty() ? "" : "," + at) +
                   ". That is no fault if the program is waiting for requests.";
    return judged;
  }

  const Time per_step = divided(stalls.lost, steps.steady);
  finding.cost_total = stalls.lost;
  finding.cost_per_step = per_step;
  judged.is_costly = are_costly_stalls(stalls.count, stalls.lost, steps.total);
  finding.text = fmt::format("{}, which costs {} in all ({}). ", how_often(stalls, finding.period, "stall"),
                             format_long_time(stalls.lost), format_share(stalls.lost, steps.total));
  const bool waits =
      activity == Activity::code && (line.waits || stalls.state == recording::ThreadState::device);
  if (stalls.waits_for_gpu || waits || activity == Activity::other_ranks) {
    finding.where.reset();
    finding.text += "The host then waits for the GPU or for other ranks" + (at.empty() ? "" : "," + at) +
                    ". Only a window tells why.";
    return judged;
  }
  place.is_one_line = stalls.count >= least_stalls_of_one_line;
  // The stack is that of the thread that waits for the GIL, which says nothing of the one that holds it.
  if (activity == Activity::awaiting_gil || (activity == Activity::collecting && !place.is_one_line))
    place = {};
  const std::string doing = what_and_advice(activity, place, rank);
  finding.where = place.where;
  if (doing.empty()) {
    finding.text += "The samples do not tell at which line; a window would.";
    return judged;
  }
  finding.kind = "idle-gap";
  finding.reason = reason_of(activity);
  finding.saving_per_step = per_step;
  finding.text +=
      (stalls.ranks.empty() ? "The" : "The others wait for " + name_ranks(stalls.ranks) + ", whose") +
      " host then " + doing;
  return judged;
}

}  // namespace gpu_profile
