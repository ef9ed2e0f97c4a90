#include "core/analysis/stragglers/experts.hpp"

#include <fmt/core.h>

#include "core/analysis/stragglers/straggler_text.hpp"

namespace gpu_profile {
namespace {

// A layer of experts has two in each direction. Embedding tables that are spread over the ranks have one.
constexpr size_t least_all_to_alls_in_step = 4;
// One that moves less of the largest one's bytes exchanges counts or weights of tokens, and not the tokens.
constexpr Percent least_bytes_of_tokens{2};
// No router is quite even.
constexpr Percent least_cost_of_experts{4};
// A slow GPU makes the others wait after every stretch, by its length. So after the experts they have to wait
// this many times as long for the same computing.
constexpr double waiting_over_other_stretches = 2;

// PyTorch sends to every member, itself included. A pipeline or a ring has two peers, and never itself.
bool reaches_all_members(const Collective& collective, const Timeline& timeline) {
  const NcclLaunch* launch = timeline.nccl_launch_of(timeline.work[collective.work]);
  if (launch == nullptr || collective.size < 2) return false;
  std::set<int32_t> peers;
  for (Index call = launch->first; call < launch->end; ++call) peers.insert(timeline.nccl_calls[call].peer);
  return static_cast<int>(peers.size()) >= std::min(collective.size, std::max(3, collective.size - 1));
}

// Between a dispatch and a combine are the experts. An all-to-all is each of these in turn.
enum class TokenMove : uint8_t { none, all_to_all, dispatch, combine };

TokenMove move_named(const std::string& name) {
  const std::string lower = lower_case(name);
  if (has_any(lower, {"notify", "layout"})) return TokenMove::none;
  return has_any(lower, {"dispatch"})                 ? TokenMove::dispatch
         : has_any(lower, {"combine"})                ? TokenMove::combine
         : has_any(lower, {"alltoall", "all_to_all"}) ? TokenMove::all_to_all
                                                      : TokenMove::none;
}

std::vector<std::pair<const Collective*, TokenMove>> token_moves(const RankInput& rank) {
  std::vector<TokenMove> by_name;
  for (const std::string& name : rank.collectives.names) by_name.push_back(move_named(name));
  std::vector<std::pair<const Collective*, TokenMove>> moves;
  uint64_t most_bytes = 0;
  for (const Collective& one : rank.collectives.all) {
    if (one.work == no_index || !one.is_first_part || !rank.grid.compared().holds(one.span.start) ||
        rank.grid.between.holds(one.span.start))
      continue;
    const TokenMove move = one.point_to_point && reaches_all_members(one, rank.timeline)
                               ? TokenMove::all_to_all
                               : by_name[one.name];
    if (move == TokenMove::none) continue;
    moves.emplace_back(&one, move);
    most_bytes = std::max(most_bytes, one.bytes);
  }
  std::erase_if(moves, [&](const auto& move) {
    return move.second == TokenMove::all_to_all &&
           !reaches(move.first->bytes, least_bytes_of_tokens, most_bytes);
  });
  return moves;
}

// Of the average rank of a group.
struct MeanTurns {
  Time compute{0};
  Time wait{0};  // as far as those who were late were computing
};

MeanTurns mean_turns(const RankGroup& group, TurnSums ExpertTurns::*stretches) {
  TurnSums all;
  for (const RankSummary* rank : group) {
    const TurnSums& own = rank->get<ExpertTurns>().*stretches;
    all = {all.compute + own.compute, all.wait + own.wait, all.late + own.late,
           all.late_by_pauses + own.late_by_pauses};
  }
  return {divided(all.compute, group.size()),
          scaled(divided(all.wait, group.size()), ratio(all.late - all.late_by_pauses, all.late))};
}

// The ranks that exchange tokens, and have no GPU in common, on which they would wait for their turns.
std::vector<RankGroup> expert_groups(const Roles& roles) {
  std::vector<RankGroup> groups;
  for (const RankGroup& set : roles.sets()) {
    std::map<uint64_t, RankGroup> by_communicator;
    for (const RankSummary* rank : set) {
      if (const auto& own = rank->get<ExpertTurns>(); own.turns > 0 && !roles.shares_gpu(*rank))
        by_communicator[own.communicator].push_back(rank);
    }
    for (auto& [communicator, group] : by_communicator) {
      if (group.size() > 1) groups.push_back(std::move(group));
    }
  }
  return groups;
}

}  // namespace

ExpertSums::ExpertSums(const RankInput& rank) {
  const auto moves = token_moves(rank);
  if (moves.size() < least_all_to_alls_in_step * std::max<size_t>(rank.grid.compared_steps(), 1)) return;
  size_t cell = rank.grid.first_compared;
  const Collective* last = nullptr;
  bool is_with_experts = false;
  for (const auto& [collective, move] : moves) {
    for (; cell + 1 < rank.grid.end_compared && rank.grid.edges[cell + 1] <= collective->span.start; ++cell) {
      last = nullptr;
      is_with_experts = false;
    }
    const bool ends_experts =
        move == TokenMove::combine || (move == TokenMove::all_to_all && is_with_experts);
    if (last != nullptr && collective->matched && last->span.end < collective->span.start)
      turns_.push_back({{last->span.end, collective->span.start}, collective, ends_experts});
    sums_.turns += ends_experts ? 1 : 0;
    sums_.communicator = collective->communicator;
    is_with_experts = !ends_experts;
    last = collective;
  }
}

void ExpertSums::add(const Partition& partition) {
  auto turn = std::partition_point(turns_.begin(), turns_.end(), [&](const Turn& one) {
    return one.all_to_all->span.end < partition.span.start;
  });
  for (; turn != turns_.end() && turn->before.start < partition.span.end; ++turn) {
    TurnSums& sums = turn->is_of_experts ? sums_.experts : sums_.others;
    sums.compute += partition.compute.length_within(turn->before);
    sums.wait += partition.wait.length_within(turn->all_to_all->waiting());
    turn->paused += partition.idle.length_within(turn->before) + partition.copy.length_within(turn->before);
  }
}

ExpertTurns ExpertSums::finish() && {
  // Every turn has some pauses, as for reading the tokens' counts, and those make nobody late.
  std::array<std::vector<Time>, 2> pauses;
  for (const Turn& turn : turns_) {
    if (turn.all_to_all->lateness == Time(0)) pauses.at(turn.is_of_experts ? 1 : 0).push_back(turn.paused);
  }
  const std::array usual{median(pauses[0]), median(pauses[1])};
  for (const Turn& turn : turns_) {
    TurnSums& sums = turn.is_of_experts ? sums_.experts : sums_.others;
    sums.late += turn.all_to_all->lateness;
    sums.late_by_pauses +=
        std::clamp(turn.paused - usual.at(turn.is_of_experts ? 1 : 0), Time(0), turn.all_to_all->lateness);
  }
  return sums_;
}

std::optional<Finding> uneven_experts(const Roles& roles, const Program& program) {
  const StepGrid& grid = program.grid;
  RankGroup all, hot;
  Remedies remedies;
  MeanTurns worst;
  Time hottest{0};
  for (const RankGroup& group : expert_groups(roles)) {
    const MeanTurns experts = mean_turns(group, &ExpertTurns::experts),
                    others = mean_turns(group, &ExpertTurns::others);
    if (!reaches(experts.wait, least_cost_of_experts, grid.compared_time()) ||
        ratio(experts.wait, experts.compute) <=
            waiting_over_other_stretches * ratio(others.wait, others.compute))
      continue;
    if (experts.wait > worst.wait) worst = experts;
    remedies.push_back({.kind = Remedy::Kind::share_by_collective, .ranks = numbers_of(group)});
    for (const RankSummary* rank : group) {
      const Time compute = rank->get<ExpertTurns>().experts.compute;
      all.push_back(rank);
      if (2 * (compute - experts.compute) < experts.wait) continue;
      hot.push_back(rank);
      hottest = std::max(hottest, compute);
    }
  }
  if (all.empty()) return std::nullopt;
  Finding found = more_work_finding("uneven-experts", hot.empty() ? all : hot, worst.wait, program);
  found.remedies = std::move(remedies);
  found.text = fmt::format(
      "The experts get uneven numbers of tokens, and the ranks wait {} in the all-to-alls after them. {}",
      cost_text(found, program),
      hot.empty()
          ? "The rank with more to compute changes from layer to layer. Give the router's load-balancing "
            "loss more "
            "weight, or limit the tokens of each expert with a capacity factor."
          : fmt::format(
                "Those of {} have more to compute ({}, on average {}). Spread the busiest experts over the "
                "ranks or replicate them, or give the router's load-balancing loss more weight.",
                name_with_places(hot), each_step(hottest, grid), each_step(worst.compute, grid)));
  return found;
}

}  // namespace gpu_profile
