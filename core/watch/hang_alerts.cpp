#include "core/watch/hang_alerts.hpp"

#include "core/base/disjoint_sets.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

constexpr Time usual_patience = 60s;
constexpr int patience_in_steps = 10, least_patience_in_steps = 2;
// A process that sends no pulses is taken to make no progress once its news is this late.
constexpr Time overdue_news = 2s;
// If the first agent has not run for this long, as in a suspended job, the others may not have either.
constexpr Time longest_own_gap = 5s;
// A pause that is no hang is looked at again after a quarter of its length, within these bounds.
constexpr Time shortest_judging_period = 2s, longest_judging_period = 30s;
// A long task, such as an evaluation on the CPU, may block for a moment. So a pause that was explained has to
// look like a hang again after this long, or after the job's patience if that is shorter.
constexpr Time time_to_second_look = 15s;
// Processes that a watchdog aborts make some last calls, so progress has to go on for this long to end a
// hang.
constexpr Time progress_to_end_hang = 1s;

// Its news tells how it stood until then.
Time known_until(const Member& member, const Members& members, Time now) {
  return std::max(member.state.at, now - 3 * members.period() - overdue_news);
}

// Of the quiet processes, those that have no communicator in common with one that makes progress.
WatchedIds closed_groups(const WatchedIds& quiet, const Members& members) {
  DisjointSets<uint64_t> groups;
  std::map<uint64_t, std::pair<uint32_t, uint32_t>>
      counts;  // a communicator's size, and how many of it are quiet
  for (const WatchedId& id : quiet) {
    const std::vector<Entered>& entered = members.at(id).state.vitals.entered;
    for (const Entered& one : entered) {
      groups.join(entered[0].communicator, one.communicator);
      auto& [size, seen] = counts[one.communicator];
      size = std::max(size, one.size);
      ++seen;
    }
  }
  std::set<uint64_t> open;
  for (const auto& [communicator, count] : counts) {
    if (count.first != count.second) open.insert(groups.root_of(communicator));
  }
  WatchedIds closed;
  for (const WatchedId& id : quiet) {
    const Vitals& vitals = members.at(id).state.vitals;
    if (!vitals.entered.empty() && !vitals.has_peers &&
        !open.contains(groups.root_of(vitals.entered[0].communicator)))
      closed.insert(id);
  }
  return closed;
}

}  // namespace

Time HangAlerts::patience(const Members& members) const {
  if (given_patience_) return *given_patience_;
  Time step{0};
  for (const auto& [id, member] : members.all()) {
    if (member.is_at_work()) step = std::max(step, member.state.pace.value_or(Pace()).length);
  }
  const Time wanted = std::max({usual_patience, patience_in_steps * step, 2 * longest_passed_pause_});
  return std::max(std::min(wanted, longest_patience), least_patience_in_steps * step);
}

std::optional<Pause> HangAlerts::find_pause(const Members& members, Time now) const {
  const Time least = patience(members);
  if (now - awake_since_ < least) return std::nullopt;
  Pause pause{{}, Time(0), Time(0), given_patience_.has_value(), is_server_};
  bool is_whole_job = true;
  for (const auto& [id, member] : members.all()) {
    if (!member.is_at_work()) continue;
    if (known_until(member, members, now) - member.state.vitals.progressed.value_or(now) >= least) {
      pause.processes.insert(id);
    } else {
      is_whole_job = false;
    }
  }
  if (!is_whole_job) pause.processes = closed_groups(pause.processes, members);
  if (pause.processes.empty()) return std::nullopt;
  for (const WatchedId& id : pause.processes)
    pause.since = std::max(pause.since, members.at(id).state.vitals.progressed.value_or(Time(0)));
  pause.length = now - pause.since;
  return pause;
}

void HangAlerts::follow(const Members& members, Time now, AlertBook& book) {
  if (now - std::exchange(last_followed_, now) > longest_own_gap) awake_since_ = now;
  Time progress{0};
  bool has_steps = false;
  for (const auto& [id, member] : members.all()) {
    progress = std::max(progress, member.state.vitals.progressed.value_or(Time(0)));
    has_steps |= member.state.usual.has_value();
  }
  const Time before = std::exchange(last_progress_, progress);
  if (has_steps && before >= awake_since_)
    longest_passed_pause_ = std::max(longest_passed_pause_, progress - before);
  if (open_) return follow_open(*open_, members, now, book);
  if (unconfirmed_) return confirm(*unconfirmed_, members, now, book);
  if (!find_pause(members, now)) {
    state_.reset();
    next_judgement_ = now;
  } else if (now >= next_judgement_) {
    wants_stacks_ = true;
    next_judgement_ = now + longest_judging_period;
  }
}

void HangAlerts::judge(const JobStacks& stacks, const Members& members, Time now) {
  const std::optional<Pause> pause = open_ || unconfirmed_ ? std::nullopt : find_pause(members, now);
  if (!pause) return;
  PauseVerdict verdict = judge_pause(*pause, members, stacks);
  const bool is_whole_job = std::ranges::all_of(members.all(), [&](const auto& one) {
    return !one.second.is_at_work() || pause->processes.contains(one.first);
  });
  next_judgement_ = now + std::clamp(pause->length / 4, shortest_judging_period, longest_judging_period);
  if (!verdict.alert) {
    state_ = is_whole_job ? std::optional(verdict.state) : std::nullopt;
    explained_pause_ = pause->since;
  } else if (std::exchange(explained_pause_, std::nullopt) == pause->since &&
             pause->length < longest_patience) {
    next_judgement_ = now + std::min(patience(members), time_to_second_look);
  } else {
    unconfirmed_ = {std::move(*verdict.alert), *pause, now};
  }
}

// The stacks are newer than the news. Those of a job that has just gone on show ranks that wait for their
// GPUs.
void HangAlerts::confirm(Unconfirmed& hang, const Members& members, Time now, AlertBook& book) {
  bool has_heard_all = true;
  for (const WatchedId& id : hang.pause.processes) {
    const auto member = members.all().find(id);
    if (member == members.all().end() || member->second.state.has_ended) continue;
    const MemberState& state = member->second.state;
    if (state.vitals.progressed > hang.pause.since) return unconfirmed_.reset();
    // One that had already fallen silent is not waited for.
    has_heard_all &= known_until(member->second, members, now) > hang.seen ||
                     known_until(member->second, members, hang.seen) > state.at;
  }
  if (!has_heard_all) return;
  open_ = {book.raise(std::move(hang.alert), now), hang.pause.since, std::move(hang.pause.processes)};
  unconfirmed_.reset();
}

void HangAlerts::follow_open(Open& open, const Members& members, Time now, AlertBook& book) {
  std::erase_if(open.processes,
                [&](WatchedId id) { return !members.all().contains(id) || !members.at(id).is_at_work(); });
  // A launcher may have replaced them all. If nothing has, the job ends hung.
  const bool is_replaced = open.processes.empty();
  Time progress = is_replaced ? Time(0) : never;
  for (const auto& [id, member] : members.all()) {
    const Time own = member.state.vitals.progressed.value_or(Time(0));
    if (is_replaced && member.is_at_work()) progress = std::max(progress, own);
    if (open.processes.contains(id)) progress = std::min(progress, own);
  }
  if (progress <= book.at(open.alert).at) return;
  const Time since = open.moving_since.value_or(progress);
  open.moving_since = since;
  if (progress - since < progress_to_end_hang) return;
  book.end(open.alert, "The job has gone on after " + format_long_time(since - open.since) + ".", now);
  open_.reset();
  state_.reset();
}

}  // namespace gpu_profile
