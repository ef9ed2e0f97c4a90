#include "core/watch/fault_text.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/standing.hpp"
#include "core/model/wording.hpp"
#include "core/watch/culprit.hpp"
#include "core/watch/line_times.hpp"

namespace gpu_profile {
namespace {

// A line is named if the straggler spends at least this much of its lateness more there than the others do.
constexpr Percent line_explains_lateness{50};

// A line that is not among a process's busiest took at most as long as the last of those.
Time most_time_at(LineKey key, const std::vector<TimeAtLine>& busy) {
  const auto line = std::ranges::find(busy, key, &TimeAtLine::key);
  return line != busy.end() ? line->time : busy.size() < most_busy_lines ? Time(0) : busy.back().time;
}

std::optional<TimeAtLine> line_of_straggler(WatchedId id, Time late, const Members& members,
                                            const LateEntries& lateness) {
  for (const TimeAtLine& line : members.at(id).state.busy_lines) {
    std::vector<Time> others;
    for (const auto& [other, member] : members.all()) {
      if (member.is_at_work() && member.state.uses_collectives && !lateness.stragglers().contains(other))
        others.push_back(most_time_at(line.key, member.state.busy_lines));
    }
    const Time usually = median(std::move(others));
    if (line.time > 2 * usually && reaches(line.time - usually, line_explains_lateness, late)) return line;
  }
  return std::nullopt;
}

}  // namespace

Alert straggler_alert(const WatchedIds& ids, const Members& members, const LateEntries& lateness) {
  Alert alert = members.blame(AlertKind::straggler, ids);
  const WatchedId worst = std::ranges::max(ids, {}, [&](WatchedId id) { return lateness.of(id); });
  const MemberState& state = members.at(worst).state;
  const Time step = state.pace.value_or(Pace()).length;
  const std::string who = capitalised(members.name(ids));
  const bool is_one = ids.size() == 1;
  std::optional<TimeAtLine> line;
  if (const auto late = lateness.stragglers().find(worst); late != lateness.stragglers().end()) {
    const Time by = lateness.of(worst).value_or(Time(0));
    alert.since = late->second;
    alert.text = fmt::format("{} {} collectives {}{} after the other ranks, in steps of {}.", who,
                             is_one ? "keeps entering its" : "keep entering their", is_one ? "" : "up to ",
                             format_time(by), format_time(step));
    line = line_of_straggler(worst, std::min(by, step), members, lateness);
  } else if (!state.spells.empty()) {
    alert.since = state.spells[0].since;
    alert.text = fmt::format("{} {} slowed while the other ranks have not: a step takes {}, and took {}.",
                             who, is_one ? "has" : "have", format_time(state.spells.back().after.length),
                             format_time(state.spells[0].before.length));
    if (state.grown_line.weight != TimeAtLine::Weight::waits) line = state.grown_line;
  }
  const PulsedStack stack = members.stack_of(line.value_or(TimeAtLine()).key);
  if (line && !stack.python.empty()) {
    alert.text +=
        fmt::format(" {} spends about {} a step {}.", is_one ? "It" : capitalised(members.name({worst})),
                    format_time(line->time), line_text(stack, *line, members.user_code()));
    alert.where = where_in(python_frames(stack), members.user_code());
  }
  return alert;
}

Alert memory_alert(const WatchedIds& ids, const Members& members) {
  const auto forecast_of = [&](WatchedId id) {
    return members.at(id).state.memory.value_or(MemoryForecast());
  };
  const auto seconds_left = [&](WatchedId id) {
    return static_cast<double>(forecast_of(id).room) / std::max(forecast_of(id).bytes_per_second, 1.0);
  };
  const WatchedId first = std::ranges::min(ids, {}, seconds_left);
  const MemoryForecast forecast = forecast_of(first);
  const std::optional<Pace>& pace = members.at(first).state.pace;
  const double seconds = pace ? ratio(pace->length, 1s) : 60;
  Alert alert = members.blame(AlertKind::memory, ids);
  alert.since = forecast.since;
  alert.text = fmt::format(
      "{} will run out of GPU memory in about {}: {} by {} a {}, and {} is left. A window with "
      "--gpu-profile=memory names the line that keeps it.",
      capitalised(members.name(ids)), format_long_time(scaled(1s, seconds_left(first))),
      forecast.is_of_allocator ? "PyTorch's tensors grow" : "what the GPU holds grows",
      format_bytes(forecast.bytes_per_second * seconds), pace ? "step" : "minute",
      format_bytes(static_cast<double>(forecast.room)));
  return alert;
}

Alert hardware_alert(const WatchedIds& ids, const Members& members, KindOfGpuFault kind) {
  const WatchedId first = *ids.begin();
  const auto fault_of = [&](WatchedId id) { return (members.at(id).state.*kind).value_or(GpuFault()); };
  const GpuFault fault = fault_of(first);
  Alert alert = members.blame(AlertKind::hardware, ids);
  std::set<std::string> gpus;
  for (const WatchedId& id : ids) gpus.insert(fault_of(id).uuid);
  std::erase_if(alert.gpus, [&](const std::string& uuid) { return !gpus.contains(uuid); });
  alert.since = fault.since;
  const std::vector<Rank> ranks = members.ranks_of({first});
  alert.text = fmt::format("GPU {} of {}{} {}.", fault.index, members.host_of(first),
                           ranks.empty() ? "" : ", which " + name_ranks(ranks) + " uses,", fault.text);
  if (gpus.size() > 1)
    alert.text += fmt::format(" In all, {} GPUs have a fault: those of {}.", gpus.size(), members.name(ids));
  alert.text += " Tell the cluster's admins.";
  return alert;
}

}  // namespace gpu_profile
