#include "core/watch/standstill.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// An alert has to be read at a glance; gpu-profile stacks shows the rest.
constexpr size_t most_blamed_stacks = 3;

struct MemberOfCall {
  WatchedId id;
  const Entered* entered;
};

// All have entered as many calls. Those whose last one is not that of most count as missing from it.
void note_differences(const std::vector<MemberOfCall>& seen, const WatchedIds& quiet,
                      Standstill::Call& call) {
  for (const auto& [id, entered] : seen) {
    if (quiet.contains(id) && !entered->call.empty()) call.differing[entered->call].insert(id);
  }
  if (call.differing.size() < 2) return call.differing.clear();
  --call.number;
  call.entered = call.missing;
  const WatchedIds most =
      largest_entry(call.differing, [](const WatchedIds& ids) { return ids.size(); }).second;
  if (2 * most.size() > seen.size())
    std::erase_if(call.missing, [&](WatchedId id) { return most.contains(id); });
}

// The calls that some members have entered and the slowest have not, one for each communicator.
std::vector<Standstill::Call> stuck_calls(const WatchedIds& quiet, const Members& members) {
  std::map<uint64_t, std::vector<MemberOfCall>> communicators;
  for (const auto& [id, member] : members.all()) {
    if (!quiet.contains(id) && !member.state.has_ended) continue;
    for (const Entered& entered : member.state.vitals.entered)
      communicators[entered.communicator].push_back({id, &entered});
  }
  std::vector<Standstill::Call> calls;
  for (const auto& [communicator, seen] : communicators) {
    Standstill::Call call{UINT64_MAX, ""};
    for (const MemberOfCall& one : seen) call.number = std::min(call.number, one.entered->calls + 1);
    for (const auto& [id, entered] : seen) {
      if (entered->calls < call.number) call.missing.insert(id);
      if (entered->calls >= call.number && quiet.contains(id)) call.entered.insert(id);
      if (entered->calls == call.number) call.name = entered->call;
      if (entered->calls > call.number) call.later_name = entered->call;
    }
    call.is_of_mpi = is_of_mpi(seen[0].entered->call);
    if (call.entered.empty() && !call.is_of_mpi) note_differences(seen, quiet, call);
    if (!call.entered.empty()) calls.push_back(std::move(call));
  }
  return calls;
}

// A rank may be missing from one call only because it waits in another.
std::optional<Standstill::Call> call_that_holds_up(std::vector<Standstill::Call> calls,
                                                   const WatchedIds& waiting) {
  if (calls.empty()) return std::nullopt;
  const auto is_free = [&](WatchedId id) { return !waiting.contains(id); };
  return std::ranges::max(calls, {}, [&](const Standstill::Call& call) {
    return std::pair(std::ranges::any_of(call.missing, is_free), call.entered.size());
  });
}

std::string doing_text(const Standstill::Process& process, bool is_one, const UserCode& user_code) {
  if (process.member->state.has_ended) return is_one ? "has ended" : "have ended";
  if (process.motion() == Motion::stopped)
    return fmt::format("{} been stopped by a signal", is_one ? "has" : "have");
  if (process.motion() == Motion::unanswered) return fmt::format("{} not answer", is_one ? "does" : "do");
  const std::string place = standing_place(process.standing().stack, user_code);
  if (place.empty()) return "";
  const std::string state =
      process.standing().moves ? "running" : standing_state(process.standing(), process.object);
  return fmt::format("{} {}, {}", is_one ? "is" : "are", place, state);
}

// Those of the processes that stand alike, the largest group first.
std::vector<std::pair<const Standstill::Process*, WatchedIds>> grouped(const Standstill& standstill,
                                                                       const WatchedIds& ids) {
  std::vector<std::pair<const Standstill::Process*, WatchedIds>> groups;
  for (const Standstill::Process& process : standstill.processes) {
    if (!ids.contains(process.id)) continue;
    auto same = std::ranges::find_if(groups, [&](const auto& group) {
      return group.first->group == process.group && group.first->motion() == process.motion() &&
             group.first->member->state.has_ended == process.member->state.has_ended;
    });
    if (same == groups.end()) same = groups.insert(groups.end(), {&process, {}});
    same->second.insert(process.id);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
  return groups;
}

}  // namespace

Motion Standstill::Process::motion() const {
  return is_silent ? Motion::unanswered : group != nullptr ? group->motion : Motion::unsampled;
}

const Standing& Standstill::Process::standing() const {
  static const Standing unknown;
  return group != nullptr ? group->standing : unknown;
}

Standstill find_standstill(const WatchedIds& quiet, const Members& members, const JobStacks& stacks) {
  std::map<WatchedId, std::pair<const StackGroup*, std::string>> looks;
  for (const StackGroup& group : stacks.groups) {
    for (const AskedProcess& asked : group.members) looks[{asked.node, asked.pid}] = {&group, asked.object};
  }
  Standstill standstill;
  std::vector<Standstill::Call> calls = stuck_calls(quiet, members);
  // MPI's counts are believed only where the stacks agree with them.
  const auto is_elsewhere = [&](WatchedId id) {
    return looks[id].first != nullptr && looks[id].first->motion <= Motion::moving;
  };
  std::erase_if(calls, [&](const Standstill::Call& call) {
    return call.is_of_mpi && std::ranges::any_of(call.entered, is_elsewhere);
  });
  WatchedIds in_call, ids = quiet;
  for (const Standstill::Call& call : calls) {
    in_call.insert(call.entered.begin(), call.entered.end());
    ids.insert(call.missing.begin(), call.missing.end());
  }
  for (const WatchedId& id : ids) {
    const Member& member = members.at(id);
    const bool is_silent = !stacks.nodes.empty() && !stacks.nodes.contains(id.first);
    const Standstill::Process& process = standstill.processes.emplace_back(
        Standstill::Process{id, &member, looks[id].first, looks[id].second, is_silent});
    const bool is_there = !member.state.has_ended && process.motion() > Motion::unanswered;
    const bool waits =
        in_call.contains(id) || member.state.vitals.waits_since || process.motion() == Motion::waiting;
    (is_there && waits ? standstill.waiting : standstill.suspects).insert(id);
  }
  standstill.call = call_that_holds_up(calls, standstill.waiting);
  if (standstill.call) {
    const WatchedIds& missing = standstill.call->missing;
    WatchedIds free;
    std::ranges::copy_if(missing, std::inserter(free, free.end()),
                         [&](WatchedId id) { return standstill.suspects.contains(id); });
    // Hosts that run ahead of their GPUs stop at different calls when the network hangs, and none is to
    // blame.
    const bool is_cycle = std::ranges::all_of(missing, [&](WatchedId id) { return in_call.contains(id); });
    if (!free.empty() || is_cycle) standstill.suspects = free.empty() ? missing : free;
    if (free.empty() && !is_cycle) standstill.call.reset();
  }
  // That is how a rank looks which waits in a library that we do not see, such as MPI.
  const auto spins = [&](const Standstill::Process& one) { return one.motion() == Motion::spinning; };
  const bool has_other_suspect = std::ranges::any_of(
      standstill.processes,
      [&](const Standstill::Process& one) { return standstill.suspects.contains(one.id) && !spins(one); });
  for (const Standstill::Process& process : standstill.processes) {
    if (has_other_suspect && spins(process) && standstill.suspects.erase(process.id) != 0)
      standstill.waiting.insert(process.id);
  }
  return standstill;
}

Alert hang_alert(const Standstill& standstill, const Members& members, Time length) {
  Alert alert = members.blame(AlertKind::hang, standstill.suspects);
  const auto at_work = static_cast<size_t>(
      std::ranges::count_if(members.all(), [](const auto& one) { return one.second.is_at_work(); }));
  WatchedIds all = standstill.waiting;
  all.insert(standstill.suspects.begin(), standstill.suspects.end());
  const std::string age =
      fmt::format("{} made no progress for {}.",
                  standstill.processes.size() >= at_work
                      ? "The job has"
                      : capitalised(members.name(all)) + (all.size() == 1 ? " has" : " have"),
                  format_long_time(length));
  std::vector<std::string> sentences;
  if (const auto& call = standstill.call; call && !call->differing.empty()) {
    std::vector<std::string> parts;
    for (const auto& [name, ids] : call->differing) parts.push_back(members.name(ids) + " called " + name);
    sentences.push_back(fmt::format("As call {} of their communicator, {}.", format_count(call->number),
                                    join(parts, ", and ")));
  } else if (call) {
    const std::string number = format_count(call->number);
    const std::string what =
        call->name.empty()
            ? fmt::format("call {} of its communicator and more, up to {}", number, call->later_name)
            : fmt::format("{} (call {} of its communicator)", call->name, number);
    sentences.push_back(fmt::format("{} entered {}; {} did not.", capitalised(members.name(call->entered)),
                                    what, members.name(call->missing)));
  } else if (standstill.suspects.empty() && standstill.processes.size() > 1) {
    sentences.emplace_back(
        "All ranks wait for their GPUs or for each other. Check that their calls have the same sizes, and "
        "check the network and the GPUs.");
  } else if (standstill.suspects.empty() && standstill.processes[0].member->state.vitals.waits_since) {
    sentences.emplace_back("The work on its GPU does not finish.");
  }
  auto groups = grouped(standstill, standstill.suspects);
  groups.resize(std::min(groups.size(), most_blamed_stacks));
  WatchedIds others = standstill.waiting;
  std::erase_if(others, [&](WatchedId id) { return standstill.suspects.contains(id); });
  if (const auto waiting = grouped(standstill, others); !waiting.empty()) groups.push_back(waiting[0]);
  for (const auto& [process, ids] : groups) {
    const std::vector<Rank> ranks = members.ranks_of(ids);
    const std::string who =
        capitalised(ranks.empty() || (!standstill.call && !others.contains(process->id)) ? members.name(ids)
                                                                                         : name_ranks(ranks));
    const Stack& stack = process->standing().stack;
    const std::string place = standing_place(stack, members.user_code());
    const std::string doing = !others.contains(process->id)
                                  ? doing_text(*process, ids.size() == 1, members.user_code())
                              : place.empty() ? ""
                                              : (ids.size() == 1 ? "waits " : "wait ") + place;
    if (!doing.empty()) sentences.push_back(fmt::format("{} {}.", who, doing));
    if (stack.empty()) continue;
    if (alert.stacks.empty() && (standstill.suspects.empty() || !others.contains(process->id)))
      alert.where = where_in(stack, members.user_code());
    alert.stacks.push_back({ranks, stack});
  }
  alert.standstill = join(sentences, " ");
  alert.text = sentences.empty() ? age : age + " " + alert.standstill;
  return alert;
}

}  // namespace gpu_profile
