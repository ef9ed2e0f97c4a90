#include "core/watch/lateness.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A straggler is late by a tenth of the step in three quarters of this many calls, and by more than the
// clocks' error and the hosts' jitter. It has recovered when three quarters are late by less than half of
// that.
constexpr size_t calls_to_judge = 24;
constexpr double late_part_of_step = 0.1;
constexpr Time least_lateness = 2ms;
// A host that waits for its GPU, as one that logs the loss does, enters its calls after those that run ahead
// of theirs, and holds nobody up. So it may have waited for only this much more of a step than the others.
constexpr double most_extra_wait = 0.05;
// A blocking call cannot be entered a whole step late, so such a call is another one; see is_of_mpi.
constexpr double latest_in_mpi = 0.9;
// News takes up to two periods to come, and a host may be a step or two ahead of another.
constexpr int periods_to_hear = 3, steps_to_hear = 2;

}  // namespace

void LateEntries::add(WatchedId id, const SeenArrival& arrival, Time now) {
  calls_.try_emplace({arrival.call.communicator, arrival.call.sequence}, Call{now})
      .first->second.entries.push_back({id, arrival.call.at, arrival.waited, arrival.is_last});
}

void LateEntries::settle(const Members& members, Time now) {
  for (auto call = calls_.begin(); call != calls_.end();) {
    const std::vector<Entry>& entries = call->second.entries;
    const auto first = members.all().find(entries[0].id);
    const Time step =
        first == members.all().end() ? Time(0) : first->second.state.pace.value_or(Pace()).length;
    if (now - call->second.heard < periods_to_hear * members.period() + steps_to_hear * step) {
      ++call;
      continue;
    }
    if (entries.size() > 1) judge_call(entries, members);
    call = calls_.erase(call);
  }
  const auto is_gone = [&](const auto& entry) { return !members.all().contains(entry.first); };
  std::erase_if(series_, is_gone);
  std::erase_if(stragglers_, is_gone);
}

void LateEntries::judge_call(const std::vector<Entry>& entries, const Members& members) {
  std::vector<Time> times, waits;
  for (const Entry& entry : entries) {
    times.push_back(entry.at);
    waits.push_back(entry.waited);
  }
  const Time usual_time = median(std::move(times)), usual_wait = median(std::move(waits));
  for (const Entry& entry : entries) {
    const auto member = members.all().find(entry.id);
    if (member == members.all().end()) continue;
    const MemberState& state = member->second.state;
    if (!state.pace) continue;
    if (state.uses_mpi && entry.at - usual_time > scaled(state.pace->length, latest_in_mpi)) continue;
    const bool has_waited = entry.waited > usual_wait + scaled(state.pace->length, most_extra_wait);
    Series& series = series_[entry.id][entry.is_last ? 1 : 0];
    series.latest.resize(std::min(series.count + 1, calls_to_judge));
    const Time late = has_waited ? Time(0) : std::max(entry.at - usual_time, Time(0));
    series.latest[series.count++ % calls_to_judge] = late;
    if (series.count == 1 || late < scaled(state.pace->length, late_part_of_step / 2))
      series.since = entry.at;
    if (series.count == calls_to_judge) series.at_first = quantile(series.latest, 0.75);
    judge_process(entry.id, state);
  }
}

void LateEntries::judge_process(WatchedId id, const MemberState& state) {
  const Time least = std::max(scaled(state.pace.value_or(Pace()).length, late_part_of_step), least_lateness);
  bool has_recovered = true;
  for (const Series& series : series_[id]) {
    if (!series.at_first) continue;
    // The stages of a pipeline come to a call one after another by design, so there only a change counts.
    const Time by_design = state.vitals.has_peers ? *series.at_first : Time(0);
    if (quantile(series.latest, 0.25) - by_design >= least) stragglers_.emplace(id, series.since);
    has_recovered &= quantile(series.latest, 0.75) - by_design < least / 2;
  }
  if (has_recovered) stragglers_.erase(id);
}

std::optional<Time> LateEntries::of(WatchedId id) const {
  const auto found = series_.find(id);
  if (found == series_.end()) return std::nullopt;
  std::optional<Time> latest;
  for (const Series& series : found->second) {
    if (series.at_first) latest = std::max(latest.value_or(Time(0)), median(series.latest));
  }
  return latest;
}

}  // namespace gpu_profile
