#include "core/watch/members.hpp"

#include <fmt/core.h>

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "core/base/text.hpp"
#include "core/model/ranks.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// A job may start process after process for days. Beyond these and one for each living one, the earliest go.
constexpr size_t most_ended_members = 256;
// About 3 MB. Beyond that, only the stacks that nodes still send are kept.
constexpr size_t most_idle_stacks = 512;
constexpr size_t most_places_in_alert = 64;

}  // namespace

void Members::update(WatchedId id, std::string identity, MemberState state) {
  if (id.first < 0 || static_cast<size_t>(id.first) >= hosts_.size()) return;
  Member& member = members_.try_emplace(id, Member{{}, state.at, {}, {}}).first->second;
  // A pid may be used again.
  if (member.state.has_ended) member.first_heard = state.at;
  has_changed_ |= !identity.empty() || state.has_ended;
  if (!identity.empty()) member.identity = std::move(identity);
  member.state = std::move(state);
}

void Members::add_stacks(const std::map<LineKey, PulsedStack>& stacks, Time now) {
  for (const auto& [key, stack] : stacks) stacks_[key] = {stack, now};
}

void Members::tidy(Time now) {
  if (stacks_.size() > most_idle_stacks)
    std::erase_if(stacks_,
                  [&](const auto& entry) { return now - entry.second.second > 2 * stack_resend_period; });
  if (!has_changed_ || now - numbered_ < period()) return;
  std::vector<std::pair<Time, WatchedId>> ended;
  for (const auto& [id, member] : members_) {
    if (member.state.has_ended) ended.emplace_back(member.state.at, id);
  }
  // Those of a large job all end together, and stay for its report.
  const size_t kept = most_ended_members + members_.size() - ended.size();
  std::ranges::sort(ended);
  for (size_t place = 0; place + kept < ended.size() && now - ended[place].first > stack_resend_period;
       ++place)
    members_.erase(ended[place].second);
  number_ranks();
  has_changed_ = false;
  numbered_ = now;
}

void Members::number_ranks() {
  std::vector<ProcessInfo> processes;
  processes.reserve(members_.size());
  std::map<std::string, Member*> by_file;
  for (auto& [id, member] : members_) {
    ProcessInfo& process = processes.emplace_back(
        info_for_ranking({id.first, id.second, decode_fields(member.identity)}, host_of(id)));
    process.alive = {member.first_heard, member.state.has_ended ? member.state.at : never};
    by_file[process.file] = &member;
  }
  const Ranking ranking = assign_ranks(processes);
  for (auto& [id, member] : members_) member.rank.reset();
  for (const RankIdentity& rank : ranking.ranks) by_file.at(rank.file)->rank = rank.rank;
  for (auto& [id, member] : members_) member.is_helper = !member.rank && !ranking.ranks.empty();
}

PulsedStack Members::stack_of(LineKey key) const {
  const auto found = stacks_.find(key);
  return found == stacks_.end() ? PulsedStack() : found->second.first;
}

std::vector<Rank> Members::ranks_of(const WatchedIds& ids) const {
  std::set<Rank> ranks;
  for (const WatchedId& id : ids) {
    const auto member = members_.find(id);
    if (member != members_.end() && member->second.rank) ranks.insert(member->second.rank.value_or(Rank{}));
  }
  return {ranks.begin(), ranks.end()};
}

std::string Members::name(const WatchedIds& ids) const {
  const Alert places = blame(AlertKind::hang, ids);
  std::string place = name_hosts(places.hosts);
  if (ids.size() == 1 && at(*ids.begin()).state.vitals.gpus.size() == 1)
    place += fmt::format(", GPU {}", at(*ids.begin()).state.vitals.gpus[0].index);
  const std::string who = !places.ranks.empty() ? name_ranks(places.ranks)
                          : ids.size() == 1     ? fmt::format("process {}", ids.begin()->second)
                                                : fmt::format("{} processes", ids.size());
  return fmt::format("{} ({})", who, place);
}

Alert Members::blame(AlertKind kind, const WatchedIds& ids) const {
  Alert alert{.kind = kind, .ranks = ranks_of(ids)};
  const auto add = [](std::vector<std::string>& list, const std::string& one) {
    if (list.size() < most_places_in_alert && std::ranges::find(list, one) == list.end()) list.push_back(one);
  };
  for (const WatchedId& id : ids) {
    add(alert.hosts, host_of(id));
    for (const GpuState& gpu : at(id).state.vitals.gpus) add(alert.gpus, gpu.uuid);
  }
  return alert;
}

}  // namespace gpu_profile
