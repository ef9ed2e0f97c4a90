#include "core/watch/slowdown_alerts.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/standing.hpp"
#include "core/model/wording.hpp"
#include "core/watch/culprit.hpp"
#include "core/watch/line_times.hpp"
#include "core/watch/pause_verdict.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_slowdowns_kept = 32;
// The report of a window needs some steps, and enough samples to name a line.
constexpr int steps_in_slow_window = 12, least_steps_in_slow_window = 4;
constexpr Time shortest_slow_window = 2s, usual_longest_slow_window = 30s;
// Among many independent processes one is always a little slower.
constexpr Percent slow_alone_from{125};
// The launches and the clock are mentioned if they have changed by this part.
constexpr double telling_change = 0.05;

// A server's steps lie further apart when it gets fewer requests. It then spends most of its time waiting for
// them.
bool is_idle_server(const MemberState& state, const Members& members) {
  return state.vitals.sign <= StepSign::range && !state.spells.empty() &&
         2 * state.grown_line.time > state.spells.back().after.length &&
         awaits_message(python_frames(members.stack_of(state.grown_line.key)));
}

auto in_spell(size_t depth) {
  return
      [depth](const auto& one) { return one.second.is_at_work() && one.second.state.spells.size() >= depth; };
}

size_t count_in_spell(const Members& members, size_t depth) {
  return static_cast<size_t>(std::ranges::count_if(members.all(), in_spell(depth)));
}

// One with noisier steps may not be sure of the spell yet, and may be to blame all the same.
std::optional<SlowSpell> spell_of(const MemberState& state, size_t depth, const SlowSpell& of_others) {
  if (state.spells.size() >= depth) return state.spells[depth - 1];
  if (state.spells.size() + 1 < depth || !state.pace || !state.usual) return std::nullopt;
  const Pace before = state.spells.empty() ? *state.usual : state.spells.back().after;
  if (2 * (state.pace->length - before.length) < of_others.after.length - of_others.before.length)
    return std::nullopt;
  return SlowSpell{of_others.step, of_others.since, before, *state.pace};
}

// Of the spell at that depth, which some process has to be in.
std::pair<Culprit, SlowSpell> blame_spell(const Members& members, size_t depth) {
  const SlowSpell seen = std::ranges::find_if(members.all(), in_spell(depth))->second.state.spells[depth - 1];
  std::vector<LossOfProcess> losses;
  for (const auto& [id, member] : members.all()) {
    const std::optional<SlowSpell> spell = spell_of(member.state, depth, seen);
    if (!member.is_at_work() || !spell) continue;
    losses.push_back({id, spell->after.length - spell->before.length,
                      spell->after.waited - spell->before.waited,
                      member.state.spells.size() == depth ? member.state.grown_line : TimeAtLine()});
  }
  Culprit culprit = find_culprit(losses);
  const SlowSpell its = spell_of(members.at(culprit.loss.id).state, depth, seen).value_or(seen);
  return {std::move(culprit), its};
}

// Among ranks that do not wait for each other, those that share the spell. None if all do.
WatchedIds slowed_apart(const Members& members, size_t depth, const SlowSpell& spell) {
  WatchedIds slowed;
  bool are_all_slowed = true;
  for (const auto& [id, member] : members.all()) {
    if (!member.is_at_work() || !member.state.usual) continue;
    if (member.state.uses_collectives) return {};
    if (spell_of(member.state, depth, spell)) {
      slowed.insert(id);
    } else {
      are_all_slowed = false;
    }
  }
  return are_all_slowed ? WatchedIds() : slowed;
}

void note_line(const Culprit& culprit, const Members& members, Slowdown& slowdown) {
  const TimeAtLine& line = culprit.loss.line;
  const PulsedStack stack = members.stack_of(line.key);
  if (stack == PulsedStack()) return;
  slowdown.line = {stack, line.usually, line.time, line.weight == TimeAtLine::Weight::waits};
  slowdown.rank = culprit.alike.empty() ? std::nullopt : members.at(culprit.loss.id).rank;
}

std::string cause_text(const Slowdown& slowdown, const Culprit& culprit, const Members& members) {
  const auto& [before, after] = std::tie(slowdown.before, slowdown.after);
  const std::string who = culprit.alike.empty() ? "The host" : capitalised(members.name(culprit.alike));
  const std::string verb = culprit.alike.size() > 1 ? "spend" : "spends";
  const std::string place =
      slowdown.line ? line_text(slowdown.line->stack, culprit.loss.line, members.user_code()) : "";
  std::string text;
  if (2 * culprit.loss.waited > culprit.loss.lost) {
    text = fmt::format(" The host waits {} longer for the GPU.", format_time(culprit.loss.waited));
  } else if (slowdown.line && !slowdown.line->waits_for_gpu && !place.empty()) {
    text = fmt::format(" {} {} the added time {}.", who, verb, place);
  } else if (!culprit.alike.empty()) {
    text = fmt::format(" {} {} the added time on the host, and the others wait.", who, verb);
  }
  if (after.launches >= std::max(before.launches * (1 + telling_change), before.launches + 1))
    text += fmt::format(" A step now has {:.0f} launches, and had {:.0f}.", after.launches, before.launches);
  if (after.sm_clock_mhz && before.sm_clock_mhz &&
      *after.sm_clock_mhz < *before.sm_clock_mhz * (1 - telling_change)) {
    text += fmt::format(" The GPU's clock has fallen from {} to {} MHz.", format_count(*before.sm_clock_mhz),
                        format_count(*after.sm_clock_mhz));
  }
  return text;
}

Alert slowdown_alert(const Slowdown& slowdown, const Culprit& culprit, const Members& members,
                     const WatchedIds& apart, bool is_further) {
  Alert alert = members.blame(AlertKind::slowdown, culprit.alike.empty() ? apart : culprit.alike);
  alert.since = slowdown.since;
  const Time before = slowdown.before.length, after = slowdown.after.length;
  alert.text = fmt::format("Steps have become {}{} slower since step {}: they take {}, and took {}.",
                           is_further ? "another " : "", format_share(after - before, before),
                           format_count(slowdown.step), format_time(after), format_time(before)) +
               cause_text(slowdown, culprit, members);
  if (!apart.empty())
    alert.text += fmt::format(" Only {} {} slowed.", members.name(apart), apart.size() == 1 ? "has" : "have");
  if (slowdown.line && !slowdown.line->waits_for_gpu)
    alert.where = where_in(python_frames(slowdown.line->stack), members.user_code());
  return alert;
}

}  // namespace

void SlowdownAlerts::follow(const Members& members, Time now, AlertBook& book) {
  std::vector<Time> paces;
  for (const auto& [id, member] : members.all()) {
    if (member.is_at_work() && member.state.usual) paces.push_back(member.state.pace.value_or(Pace()).length);
  }
  if (paces.empty()) return;
  if (!open_.empty()) {
    const auto kept = std::ranges::find(slowdowns_, open_.back().since, &Slowdown::since);
    if (4 * count_in_spell(members, open_.size()) < paces.size()) {
      if (const auto alert = open_.back().alert) {
        book.end(*alert,
                 fmt::format("After {}, steps take {} again.", format_long_time(now - open_.back().since),
                             format_time(median(paces))),
                 now);
      }
      if (kept != slowdowns_.end()) kept->ended = now;
      return open_.pop_back();
    }
    // The samples may tell the line only after the alert. It has to be of the rank whose figures were kept.
    const Culprit culprit = blame_spell(members, open_.size()).first;
    if (kept != slowdowns_.end() && (!kept->rank || members.at(culprit.loss.id).rank == kept->rank))
      note_line(culprit, members, *kept);
  }
  const size_t slow = count_in_spell(members, open_.size() + 1);
  if (2 * slow < paces.size()) return gathering_since_.reset();
  // The one to blame may be among those that have not told yet.
  const Time since = gathering_since_.value_or(now);
  gathering_since_ = since;
  if (slow < paces.size() && now - since < 2 * members.period()) return;
  gathering_since_.reset();
  const auto [culprit, spell] = blame_spell(members, open_.size() + 1);
  if (is_idle_server(members.at(culprit.loss.id).state, members)) return open_.push_back({{}, spell.since});
  Slowdown slowdown{.step = spell.step, .since = spell.since, .before = spell.before, .after = spell.after};
  if (!culprit.alike.empty()) slowdown.rank = members.at(culprit.loss.id).rank;
  note_line(culprit, members, slowdown);
  const WatchedIds apart = slowed_apart(members, open_.size() + 1, spell);
  const bool is_further = std::ranges::any_of(open_, [](const Open& one) { return one.alert.has_value(); });
  open_.push_back(
      {book.raise(slowdown_alert(slowdown, culprit, members, apart, is_further), now), spell.since});
  slowdowns_.push_back(std::move(slowdown));
  if (slowdowns_.size() > most_slowdowns_kept) slowdowns_.pop_front();
  window_wanted_ = std::max(
      least_steps_in_slow_window * spell.after.length,
      std::clamp(steps_in_slow_window * spell.after.length, shortest_slow_window, usual_longest_slow_window));
}

WatchedIds SlowdownAlerts::slow_alone(const Members& members) const {
  WatchedIds slow;
  if (!open_.empty() || gathering_since_) return slow;
  for (const auto& [id, member] : members.all()) {
    const MemberState& state = member.state;
    if (member.is_at_work() && !state.uses_collectives && !state.spells.empty() &&
        reaches(state.spells.back().after.length, slow_alone_from, state.spells[0].before.length) &&
        !is_idle_server(state, members))
      slow.insert(id);
  }
  return slow;
}

}  // namespace gpu_profile
