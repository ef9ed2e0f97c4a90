#include "core/analysis/hangs.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/findings.hpp"
#include "core/analysis/wording.hpp"

namespace gpu_profile {
namespace {

// A healthy job that is killed loses about half of this from its recordings.
constexpr Time least_stall = 1s;

struct Stall {
  EnteredCall call;
  std::string what;
  RankGroup entered, absent;
  Time length{0};
  bool calls_differ = false;
};

Time stalled_for(const RankSummary& rank, Time entered, Interval window) {
  // A rank that ended in order with nothing unfinished has made calls that need no kernel.
  if (rank.process.ended && rank.unfinished == 0 && !rank.last.in_mpi) return Time(0);
  return std::min(rank.process.alive.end, window.end) - std::max(entered, rank.last.progressed);
}

std::optional<Stall> stall_in(uint64_t channel, const RankGroup& members, Interval window) {
  const auto state_of = [&](const RankSummary* rank) {
    const auto found = rank->last.channels.find(channel);
    return found == rank->last.channels.end() ? nullptr : &found->second;
  };
  uint64_t finished = 0;
  uint64_t entered_by_all = UINT64_MAX;
  uint64_t entered_by_any = 0;
  for (const RankSummary* rank : members) {
    const ChannelState* state = state_of(rank);
    finished = std::max(finished, state != nullptr ? state->finished : 0);
    entered_by_all = std::min(entered_by_all, state != nullptr ? state->entered : 0);
    entered_by_any = std::max(entered_by_any, state != nullptr ? state->entered : 0);
  }
  const uint64_t stuck = entered_by_all < entered_by_any ? std::max(finished, entered_by_all) : finished;
  Stall stall;
  bool seen_running = false;
  for (const RankSummary* rank : members) {
    const ChannelState* state = state_of(rank);
    if (state == nullptr || state->entered <= stuck) {
      stall.absent.push_back(rank);
      continue;
    }
    const auto call = std::find_if(state->pending.begin(), state->pending.end(),
                                   [&](const EnteredCall& one) { return one.sequence >= stuck; });
    if (call == state->pending.end()) continue;
    if (stall.entered.empty()) stall.call = *call;
    stall.calls_differ |=
        call->bytes != stall.call.bytes || (state->peer < 0 && call->name != stall.call.name);
    stall.entered.push_back(rank);
    stall.length = std::max(stall.length, stalled_for(*rank, call->time, window));
    seen_running |= rank->last.comm_kernel_runs;
  }
  if (stall.length < least_stall || (stall.absent.empty() && !seen_running)) return std::nullopt;
  stall.what =
      fmt::format("{} (call {} of its communicator, {})", stall.call.name,
                  format_count(stall.call.sequence + 1), format_bytes(static_cast<double>(stall.call.bytes)));
  return stall;
}

std::vector<Stall> stalls_in_nccl(const RankGroup& ranks, const std::map<std::string, Seats>& seats,
                                  Interval window) {
  std::map<uint64_t, std::map<int, const RankSummary*>> seated;
  for (const RankSummary* rank : ranks) {
    if (!seats.contains(rank->process.file)) continue;
    for (const auto& [communicator, seat] : seats.at(rank->process.file))
      seated[communicator][seat.rank] = rank;
  }
  std::vector<Stall> stalls;
  std::set<uint64_t> seen;
  for (const RankSummary* rank : ranks) {
    for (const auto& [channel, state] : rank->last.channels) {
      if (state.pending.empty() || !seen.insert(channel).second) continue;
      RankGroup members;
      for (const auto& [place, member] : seated[state.communicator]) {
        // One that was not traced may have entered anything.
        if ((state.peer < 0 || place == state.peer || member == rank) && member->process.problems.empty())
          members.push_back(member);
      }
      if (auto stall = members.size() > 1 ? stall_in(channel, members, window) : std::nullopt)
        stalls.push_back(*stall);
    }
  }
  return stalls;
}

std::optional<Stall> stall_in_mpi(const RankGroup& ranks, Interval window) {
  Stall stall;
  for (const RankSummary* rank : ranks) {
    const std::optional<EnteredCall>& call = rank->last.in_mpi;
    (call ? stall.entered : stall.absent).push_back(rank);
    if (!call) continue;
    if (stall.what.empty()) stall.call = *call;
    stall.what = stall.call.name;
    stall.calls_differ |= call->name != stall.call.name;
    stall.length = std::max(stall.length, stalled_for(*rank, call->time, window));
  }
  return stall.length >= least_stall ? std::optional(stall) : std::nullopt;
}

std::string doing(const RankSummary& rank, Time entered, Interval window) {
  const LastMoments& last = rank.last;
  std::string text = capitalised(name_with_places({&rank}));
  text += rank.process.ended && rank.process.alive.end < window.end - least_stall
              ? " exited at " + format_time(rank.process.alive.end)
          : rank.process.alive.end < entered
              ? " has no sign of life after " + format_time(rank.process.alive.end)
              : " was alive";
  if (!last.range.empty()) text += in_range({join(last.range, " > ")});
  if (!last.last_act.empty())
    text += fmt::format("; at {} it last {}", format_time(last.last_act_time), last.last_act);
  return text + ".";
}

}  // namespace

std::optional<Finding> find_hang(const RankGroup& ranks, const std::map<std::string, Seats>& seats,
                                 Interval window) {
  std::vector<Stall> stalls = stalls_in_nccl(ranks, seats, window);
  if (auto stall = stall_in_mpi(ranks, window)) stalls.push_back(*stall);
  if (stalls.empty()) return std::nullopt;
  std::map<const RankSummary*, const Stall*> stuck_in;
  for (const Stall& stall : stalls) {
    for (const RankSummary* rank : stall.entered) stuck_in.emplace(rank, &stall);
  }
  const auto is_free = [&](const RankSummary* rank) { return !stuck_in.contains(rank); };
  const auto order = [&](const Stall& one) {
    return std::pair(std::none_of(one.absent.begin(), one.absent.end(), is_free), one.call.time);
  };
  const Stall& stall = *std::min_element(stalls.begin(), stalls.end(),
                                         [&](const Stall& a, const Stall& b) { return order(a) < order(b); });

  RankGroup culprits;
  std::copy_if(stall.absent.begin(), stall.absent.end(), std::back_inserter(culprits), is_free);
  const bool deadlock = culprits.empty() && !stall.absent.empty();
  if (deadlock) culprits = stall.absent;
  Finding hang{"hang",       numbers_of(culprits), "", {},
               stall.length, std::nullopt,         "", numbers_of(stall.entered)};
  hang.text =
      fmt::format("The job hung for {} in {}. {} entered it at {}", format_time(stall.length), stall.what,
                  capitalised(name_ranks(hang.waiting_ranks)), format_time(stall.call.time));
  if (culprits.empty()) {
    hang.text +=
        stall.calls_differ
            ? ", with calls or sizes that differ: the program has lost step."
            : ", which is all that take part, and it never finished: check the network and the GPUs.";
    return hang;
  }
  hang.range = culprits[0]->last.range;
  hang.text += "; " + name_ranks(hang.ranks) + " never did. ";
  hang.text += deadlock
                   ? fmt::format("{} waits in {} instead, so they wait for each other.",
                                 capitalised(name_with_places({culprits[0]})), stuck_in.at(culprits[0])->what)
                   : doing(*culprits[0], stall.call.time, window);
  for (size_t next = 1; !deadlock && next < std::min<size_t>(culprits.size(), 3); ++next)
    hang.text += " " + doing(*culprits[next], stall.call.time, window);
  return hang;
}

}  // namespace gpu_profile
