#include "core/analysis/hangs/stalls.hpp"

#include <set>

#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

using ChannelMembers = std::vector<std::pair<const RankSummary*, const ChannelState*>>;

bool differ(const EnteredCall& a, const EnteredCall& b, bool point_to_point) {
  return a.bytes != b.bytes || (!point_to_point && a.name != b.name);
}

// The first call from `from` on that is not the same on all the ranks that made it.
std::optional<uint64_t> first_mismatch(const ChannelMembers& members, uint64_t from, bool point_to_point) {
  std::map<uint64_t, const EnteredCall*> first_seen;
  std::optional<uint64_t> first;
  for (const auto& [rank, state] : members) {
    for (const EnteredCall& call : state->calls) {
      const uint64_t number = call.sequence.value_or(0);
      if (number >= from &&
          differ(*first_seen.try_emplace(number, &call).first->second, call, point_to_point))
        first = std::min(first.value_or(number), number);
    }
  }
  return first;
}

std::optional<Stall> stall_in(uint64_t channel, const RankGroup& ranks, bool point_to_point) {
  static const ChannelState no_calls;
  ChannelMembers members;
  uint64_t finished_by_all = UINT64_MAX;
  uint64_t finished_by_any = 0;
  uint64_t entered_by_all = UINT64_MAX;
  uint64_t entered_by_any = 0;
  for (const RankSummary* rank : ranks) {
    const auto found = rank->get<LastMoments>().channels.find(channel);
    const ChannelState& state = found == rank->get<LastMoments>().channels.end() ? no_calls : found->second;
    if (state.lost_count) return std::nullopt;
    members.emplace_back(rank, &state);
    finished_by_all = std::min(finished_by_all, state.finished);
    finished_by_any = std::max(finished_by_any, state.finished);
    entered_by_all = std::min(entered_by_all, state.entered);
    entered_by_any = std::max(entered_by_any, state.entered);
  }
  // Kernels may have finished unseen, so a call that some rank lacks says more than one that has no end.
  const std::optional<uint64_t> mismatch = first_mismatch(members, finished_by_all, point_to_point);
  const uint64_t stuck = mismatch.value_or(
      entered_by_all < entered_by_any ? std::max(finished_by_any, entered_by_all) : finished_by_any);

  Stall stall{{}, {}, point_to_point, mismatch.has_value()};
  bool has_kernel = false;
  for (const auto& [rank, state] : members) {
    const auto call = std::find_if(state->calls.begin(), state->calls.end(),
                                   [&](const EnteredCall& one) { return one.sequence >= stuck; });
    if (state->entered <= stuck) stall.absent.push_back(rank);
    if (call == state->calls.end()) continue;
    stall.entered.push_back({rank, *call});
    // A call that was captured into a graph never gets a kernel of its own.
    has_kernel |= rank->get<LastMoments>().unfinished.communicates &&
                  call->time > rank->get<LastMoments>().last_graph_launch;
  }
  if (stall.entered.empty() || (stall.absent.empty() && !mismatch && !has_kernel)) return std::nullopt;
  return stall;
}

}  // namespace

RankGroup Stall::waiting() const {
  RankGroup ranks;
  for (const Entry& entry : entered) ranks.push_back(entry.rank);
  return ranks;
}

const EnteredCall* Stall::call_of(const RankSummary* rank) const {
  const auto found =
      std::find_if(entered.begin(), entered.end(), [&](const Entry& one) { return one.rank == rank; });
  return found == entered.end() ? nullptr : &found->call;
}

std::vector<Stall> stalls_in_nccl(const RankGroup& ranks,
                                  const std::map<std::string, CommunicatorRanks>& communicator_ranks) {
  std::map<uint64_t, std::multimap<int, const RankSummary*>> members_by_rank;
  for (const RankSummary* rank : ranks) {
    // One that was not traced may have entered anything.
    if (!communicator_ranks.contains(rank->process.file) || !rank->process.problems.empty()) continue;
    for (const auto& [communicator, membership] : communicator_ranks.at(rank->process.file))
      members_by_rank[communicator].emplace(membership.rank, rank);
  }
  std::vector<Stall> stalls;
  std::set<uint64_t> seen;
  for (const RankSummary* rank : ranks) {
    for (const auto& [channel, state] : rank->get<LastMoments>().channels) {
      if (state.finished == state.entered || !seen.insert(channel).second) continue;
      RankGroup members;
      for (const auto& [place, member] : members_by_rank[state.communicator]) {
        if (state.peer < 0 || place == state.peer || member == rank) members.push_back(member);
      }
      if (auto stall = members.size() > 1 ? stall_in(channel, members, state.peer >= 0) : std::nullopt)
        stalls.push_back(*stall);
    }
  }
  return stalls;
}

Stall stall_of_job(const RankGroup& ranks) {
  Stall stall;
  for (const RankSummary* rank : ranks) {
    const Untimed& work = rank->get<LastMoments>().unfinished;
    if (rank->get<LastMoments>().inside) {
      stall.entered.push_back({rank, *rank->get<LastMoments>().inside});
    } else if (work.communicates && !is_stuck_alone(*rank)) {
      const bool is_named = is_communication_kernel(work.first);
      stall.entered.push_back(
          {rank, {is_named ? shorten_kernel_name(work.first) : "a communication kernel", work.since}});
    } else {
      stall.absent.push_back(rank);
    }
  }
  const auto in_mpi = [](const Stall::Entry& one) { return one.call.name.starts_with("MPI_"); };
  for (const Stall::Entry& entry : stall.entered)
    stall.calls_differ |=
        (in_mpi(entry) || in_mpi(stall.entered[0])) && entry.call.name != stall.entered[0].call.name;
  // Those that wait in different calls may all be waiting for a rank that is in none.
  stall.calls_differ &= stall.absent.empty();
  return stall;
}

bool is_stuck_alone(const RankSummary& rank) {
  const Untimed& work = rank.get<LastMoments>().unfinished;
  return work.count > 0 && !work.is_blocked && !is_communication_kernel(work.first);
}

}  // namespace gpu_profile
