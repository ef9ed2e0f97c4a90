#include "core/analysis/stragglers/late_ranks.hpp"

#include <set>

#include "core/analysis/host/delays.hpp"
#include "core/analysis/stragglers/verdict.hpp"

namespace gpu_profile {
namespace {

// Any host has a hiccup or two. So a rank that is late in fewer cells than these has to cost far more.
constexpr size_t least_late_cells = 3;
constexpr Percent least_cost_of_hiccups{20};
// A rank with this much of the occasional delays is named alone. Else the lateness moves from rank to rank.
constexpr Percent share_of_one_culprit{80};
// Ranks with the same cause are one finding if each costs this much of the worst one's.
constexpr Percent least_cost_to_join{75};
// Where most ranks are slow, the median is one of them. The standard is then set by those that are this much
// of the time ahead of it, if they are this many of the ranks; fewer may just have less to do.
constexpr Percent least_lead{10}, least_fast_ranks{20};
// This many peers give the usual idle time in a range, which keeps the work linear in the ranks.
constexpr size_t sampled_peers = 32;
// In a stall, a rank is late only by more than this much of it.
constexpr Percent least_lag_in_stall{25};
// Up to this many ranks that are each late in a range of their own are a finding each.
constexpr size_t most_separate_culprits = 3;
// Where a cell has several steps, a lag that has this much in the slow ones does not last.
constexpr Percent lag_of_stalls{70};
// Ranks with more work are stragglers only if the batches would be less than this uneven without them.
constexpr Percent unevenness_of_the_rest{50};
// In a few steps, this many ranks with more work, by different amounts, are the upper half of uneven batches.
constexpr size_t least_ranks_of_a_spread = 3;

Time busy_time(const Cell& cell) {
  return cell.compute + cell.copy + cell.idle;
}

// A group of peers, with each measure of each.
struct Peers {
  Peers(RankGroup group, const Roles& all_roles, const StepGrid& grid, std::optional<size_t> fast_rank = {})
      : roles(all_roles),
        ranks(std::move(group)),
        busy(compare_cells(ranks, grid, busy_time, fast_rank)),
        compute(compare_cells(ranks, grid, &Cell::compute, fast_rank)),
        copy(compare_cells(ranks, grid, &Cell::copy, fast_rank)),
        idle(compare_cells(ranks, grid, &Cell::idle, fast_rank)),
        wait(compare_cells(ranks, grid, &Cell::whole_wait, fast_rank)),
        noise(pooled_noise(busy)) {
    std::vector<size_t> order(ranks.size());
    for (size_t rank = 0; rank < order.size(); ++rank) order[rank] = rank;
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return compute[a].total_own() < compute[b].total_own(); });
    typical = {ranks[order[(order.size() - 1) / 2]], ranks[order[(order.size() - 1) / 2 + 1]]};
    if (fast_rank) typical[0] = fast = ranks[*fast_rank];
    standard = std::make_shared<Standard>(Standard{ranks, fast});
  }

  // A rank of middling speed to hold `rank`'s kernels against.
  [[nodiscard]] const RankSummary& reference_for(size_t rank) const {
    return *typical[typical[0] == ranks[rank] ? 1 : 0];
  }

  const Roles& roles;
  RankGroup ranks;
  std::vector<Comparison> busy, compute, copy, idle, wait;
  Time noise;  // of `busy`
  std::array<const RankSummary*, 2> typical{};
  const RankSummary* fast = nullptr;  // if one rank stands for the others
  std::shared_ptr<const Standard> standard;
};

// What a rank was late by in some cells.
struct Delay {
  Time cost{0}, compute{0}, copy{0}, idle{0};
  size_t cells = 0;
  size_t steps = 0;  // in those cells, or 0 if it is not known which of their steps are late
  std::map<size_t, Time> in_slow_cells;  // of the cost
  Charges::OfRank in_other_steps;        // of the idle and copy time
  std::vector<size_t> late_in;           // cells of the grid

  // `hidden` is the lag in each cell that another finding has.
  void add(const Peers& peers, size_t rank, size_t cell, const StepGrid& grid, Time hidden = {}) {
    const auto lag = [&](const std::vector<Comparison>& all) {
      return all[rank].own[cell] - all[rank].others[cell];
    };
    const Cell& own = peers.ranks[rank]->cells[grid.first_compared + cell];
    // A pause after which the rank still had to wait held nobody up.
    const Time pause = std::min(lag(peers.idle) + lag(peers.copy), own.idle + own.copy - own.absorbed);
    const Time late = std::min(lag(peers.busy), lag(peers.compute) + pause) - hidden;
    cost += late;
    if (const size_t slow = grid.slow_steps_in(grid.first_compared + cell); slow > 0) {
      in_slow_cells[grid.first_compared + cell] = late;
      steps += slow;
    } else {
      steps += grid.steps_in_cell == 1 ? 1 : 0;
      in_other_steps = {in_other_steps.idle + lag(peers.idle), in_other_steps.copy + lag(peers.copy)};
    }
    compute += lag(peers.compute);
    copy += lag(peers.copy);
    idle += lag(peers.idle);
    ++cells;
    late_in.push_back(grid.first_compared + cell);
  }
};

// Where all ranks stall, one of them is bound to be the last. That is a part of the stall.
bool all_stall(const Peers& peers, size_t rank, size_t cell, Time hidden, const Program& program) {
  const StepGrid& grid = program.grid;
  const Interval span = grid.cell(grid.first_compared + cell);
  if (!program.steps || grid.slow_steps_in(grid.first_compared + cell) == 0) return false;
  const Time excess =
      grid.time_within(span) - program.steps->median * static_cast<int64_t>(grid.steps_in_cell);
  return !reaches(peers.busy[rank].own[cell] - peers.busy[rank].others[cell] - hidden, least_lag_in_stall,
                  excess);
}

void charge(const RankSummary& rank, const Delay& delay, const StepGrid& grid, Charges& charges) {
  const size_t steps = grid.compared_steps() - std::min(grid.compared_steps(), grid.slow_steps);
  const auto each = [&](Time sum) { return divided(std::max(sum, Time(0)), steps); };
  charges.by_rank[rank.identity.rank] = {each(delay.in_other_steps.idle), each(delay.in_other_steps.copy)};
  charges.in_slow_cells.insert(delay.in_slow_cells.begin(), delay.in_slow_cells.end());
}

// In the steps that stall, or in the others.
Time idle_time(const IdleTime& idle, bool in_stalls) {
  return in_stalls ? idle.in_slow_steps.total : idle.gaps.total;
}

Time idle_in(const RankSummary& rank, const RangePath& range, bool in_stalls) {
  for (const IdleTime& idle : rank.get<HostDelays>().idle) {
    if (idle.range == range) return idle_time(idle, in_stalls);
  }
  return Time(0);
}

void explain_idle(const Peers& peers, size_t rank, bool in_stalls, const StepGrid& grid,
                  Straggler& straggler) {
  // The figures are for the average step.
  const double all_over_measured = in_stalls || grid.compared_steps() <= grid.slow_steps
                                       ? 1
                                       : static_cast<double>(grid.compared_steps()) /
                                             static_cast<double>(grid.compared_steps() - grid.slow_steps);
  Time best = -never;
  for (const IdleTime& idle : peers.ranks[rank]->get<HostDelays>().idle) {
    std::vector<Time> others;
    const size_t stride = peers.ranks.size() / sampled_peers + 1;
    for (size_t other = 0; other < peers.ranks.size(); other += stride) {
      if (other != rank) others.push_back(idle_in(*peers.ranks[other], idle.range, in_stalls));
    }
    const Time usual = peers.fast != nullptr ? idle_in(*peers.fast, idle.range, in_stalls) : median(others);
    // Ranks that take turns in being late have the same sums, and the longest gap tells.
    const Tally& gaps = in_stalls ? idle.in_slow_steps : idle.gaps;
    const Time merit =
        straggler.lasting
            ? gaps.total - usual
            : std::max(gaps.total - usual, gaps.longest - divided(usual, peers.idle[rank].own.size()));
    if (merit <= best) continue;
    best = merit;
    straggler.range = idle.range;
    straggler.clue = idle.range.empty() ? gaps.clue() : "";
    straggler.own = scaled(gaps.total, all_over_measured);
    straggler.others = scaled(usual, all_over_measured);
  }
}

Lines usual_lines(const Peers& peers, size_t rank) {
  if (peers.fast != nullptr) return peers.fast->get<IdleLines>().compared;
  Lines all;
  size_t count = 0;
  for (size_t other = 0; other < peers.ranks.size(); other += peers.ranks.size() / sampled_peers + 1) {
    const auto& lines = peers.ranks[other]->get<IdleLines>();
    if (other == rank || !lines.has_samples) continue;
    all.insert(all.end(), lines.compared.begin(), lines.compared.end());
    ++count;
  }
  for (LineTime& line : all) line.time = divided(line.time, count);
  return all;
}

// What the rank's host does when it is late, and otherwise neither it nor its peers do.
Lines lines_of_delay(const Peers& peers, size_t rank, const Delay& delay, bool lasting,
                     const StepGrid& grid) {
  const auto& own = peers.ranks[rank]->get<IdleLines>();
  if (lasting) return beyond(own.compared, usual_lines(peers, rank), 1);
  Lines found;
  if (2 * delay.in_slow_cells.size() > delay.cells) {
    for (const auto& [step, lines] : own.by_stall) {
      if (delay.in_slow_cells.contains(step / grid.steps_in_cell))
        found.insert(found.end(), lines.begin(), lines.end());
    }
    return merged(std::move(found));
  }
  found = beyond(own.compared, usual_lines(peers, rank), 1);
  if (2 * time_of(found) >= delay.idle) return found;
  // Ranks that take turns in being late have the same sums. The line is one that is in long gaps, and seldom.
  found = own.compared;
  std::erase_if(found, [&](const LineTime& line) {
    return 2 * line.longest_gap < divided(delay.idle, delay.cells) ||
           2 * line.gaps > 3 * delay.cells * grid.steps_in_cell;
  });
  return found;
}

// The steps' edges are the same instants on all ranks, so in a pipeline a rank's pause may lie across one. It
// then has two parts, together longer than the rank's idling in any cell, and late cells that adjoin are one
// delay.
void join_split_pauses(const RankSummary& rank, const Delay& delay, Straggler& straggler) {
  Time most_idle{0};
  size_t runs = 0;
  for (size_t index = 0; index < delay.late_in.size(); ++index) {
    most_idle = std::max(most_idle, rank.cells[delay.late_in[index]].idle);
    runs += index == 0 || delay.late_in[index] > delay.late_in[index - 1] + 1 ? 1 : 0;
  }
  for (const IdleTime& idle : rank.get<HostDelays>().idle) {
    if (idle.range != straggler.range || runs == delay.cells ||
        idle.gaps.longest + idle.in_slow_steps.longest <= most_idle)
      continue;
    straggler.late_steps = std::min(straggler.late_steps, runs);
    straggler.own = idle.gaps.total + idle.in_slow_steps.total;
  }
}

Straggler explain(const Peers& peers, size_t rank, const Delay& delay, bool lasting, const StepGrid& grid) {
  Straggler straggler;
  straggler.ranks = {peers.ranks[rank]};
  straggler.reference = &peers.reference_for(rank);
  straggler.cost = delay.cost;
  straggler.late_cells = delay.cells;
  straggler.late_steps = delay.steps;
  charge(*peers.ranks[rank], delay, grid, straggler.charges);
  straggler.lasting = lasting;
  straggler.standards = {peers.standard};
  if (!lasting) straggler.cells = delay.late_in;
  straggler.others_wait = peers.wait[rank].total_others();
  const Time largest = std::max({delay.idle, delay.copy, delay.compute});
  const Comparison& measure = (largest == delay.idle   ? peers.idle
                               : largest == delay.copy ? peers.copy
                                                       : peers.compute)[rank];
  straggler.own = measure.total_own();
  straggler.others = measure.total_others();
  const auto after_launch = [](const RankSummary* one) { return one->get<HostDelays>().idle_after_launch; };
  if (largest == delay.idle &&
      2 * (after_launch(peers.ranks[rank]) - after_launch(straggler.reference)) > delay.idle) {
    straggler.starts_late = true;
  } else if (largest == delay.idle) {
    straggler.cause = "host";
    explain_idle(peers, rank, !lasting && 2 * delay.in_slow_cells.size() > delay.cells, grid, straggler);
    straggler.lines = lines_of_delay(peers, rank, delay, lasting, grid);
    if (!lasting && grid.steps_in_cell == 1) join_split_pauses(*peers.ranks[rank], delay, straggler);
  } else if (largest == delay.copy) {
    straggler.cause = "copies";
  } else {
    Verdict verdict =
        judge_compute(*peers.ranks[rank], *straggler.reference, delay.late_in, lasting, peers.roles);
    straggler.computes = true;
    straggler.is_a_stage = peers.roles.is_a_stage_alone(*peers.ranks[rank]);
    straggler.cause = std::move(verdict.cause);
    straggler.evidence = std::move(verdict.text);
    straggler.slowdown = verdict.slowdown;
  }
  return straggler;
}

// Where a cell has several steps, each cell may hold a stall.
bool is_late_only_in_stalls(const Peers& peers, size_t rank) {
  const auto lag_in = [&](GpuTime RankSummary::*steps) {
    const auto busy = [&](const RankSummary& one) {
      return (one.*steps).total() - (one.*steps).exposed_comm();
    };
    return busy(*peers.ranks[rank]) - busy(peers.reference_for(rank));
  };
  return lag_in(&RankSummary::slow) > Time(0) &&
         reaches(lag_in(&RankSummary::slow), lag_of_stalls, lag_in(&RankSummary::steady));
}

// The steps that stall are taken to have the lag of the others. What they have besides is another finding.
std::optional<Straggler> lasting_straggler(const Peers& peers, size_t rank, const StepGrid& grid) {
  const std::vector<Time> lag = peers.busy[rank].lag();
  if (!is_lasting(lag, peers.noise, grid) || (grid.steps_in_cell > 1 && is_late_only_in_stalls(peers, rank)))
    return std::nullopt;
  Delay delay;
  Time total_lag{0};
  for (size_t cell = 0; cell < lag.size(); ++cell) {
    if (grid.steps_in_cell == 1 && grid.slow_steps_in(grid.first_compared + cell) > 0) continue;
    delay.add(peers, rank, cell, grid);
    total_lag += lag[cell];
  }
  if (delay.cells == 0) return std::nullopt;
  if (!delay.in_slow_cells.empty()) delay.in_other_steps = {delay.idle, delay.copy};
  delay.in_slow_cells.clear();
  const double all_over_measured = static_cast<double>(lag.size()) / static_cast<double>(delay.cells);
  delay.cost = std::min(scaled(delay.cost, all_over_measured), peers.wait[rank].total_others());
  if (delay.cost * 2 < scaled(total_lag, all_over_measured) ||
      !reaches(delay.cost, least_straggler_cost, grid.compared_time()))
    return std::nullopt;
  const Time half = median(lag) / 2;
  delay.cells =
      static_cast<size_t>(std::count_if(lag.begin(), lag.end(), [&](Time one) { return one > half; }));
  Straggler straggler = explain(peers, rank, delay, true, grid);
  straggler.usual_cost = median(lag);
  return straggler;
}

// By rank: its delays in the cells in which it is the latest, by more than the noise and the `hidden` lag. A
// rank that is always late counts only in the steps that stall, and with uneven batches computing does not
// count.
std::map<size_t, Delay> occasional_delays(const Peers& peers, const std::set<const RankSummary*>& suspects,
                                          const std::set<const RankSummary*>& always_late, Time hidden,
                                          bool has_uneven_batches, const Program& program) {
  const StepGrid& grid = program.grid;
  const Time threshold = spike_threshold(peers.busy, grid);
  std::map<size_t, Delay> delays;
  for (size_t cell = 0; cell < peers.busy[0].own.size(); ++cell) {
    const bool stalls = grid.steps_in_cell == 1 && grid.slow_steps_in(grid.first_compared + cell) > 0;
    std::optional<size_t> worst;
    for (size_t rank = 0; rank < peers.ranks.size(); ++rank) {
      if (suspects.contains(peers.ranks[rank]) && (stalls || !always_late.contains(peers.ranks[rank])) &&
          (!worst || peers.busy[rank].own[cell] > peers.busy[*worst].own[cell]))
        worst = rank;
    }
    if (!worst || all_stall(peers, *worst, cell, hidden, program)) continue;
    Delay one;
    one.add(peers, *worst, cell, grid, hidden);
    if (has_uneven_batches && one.compute * 2 > one.cost + hidden) continue;
    if (one.cost >= threshold && peers.wait[*worst].others[cell] * 2 >= one.cost)
      delays[*worst].add(peers, *worst, cell, grid, hidden);
  }
  return delays;
}

bool is_worth_naming(Time cost, size_t cells, const StepGrid& grid) {
  return cells > 0 && reaches(cost, cells >= least_late_cells ? least_straggler_cost : least_cost_of_hiccups,
                              grid.compared_time());
}

// With too few samples the reason is not known, and may be the same.
bool have_same_cause(const Straggler& known, const Straggler& added) {
  const std::string_view one = main_reason(known.lines).first, other = main_reason(added.lines).first;
  const bool has_no_place = !known.lines.empty() && strikes_anywhere(known.lines[0].activity);
  return known.cause == added.cause && known.computes == added.computes && known.range == added.range &&
         (one.empty() || other.empty() ||
          (one == other && (has_no_place || !are_elsewhere(added.lines, known.lines))));
}

// One that is late now and then, or that is another rank each time, as with garbage collection.
void add_occasional_stragglers(const Peers& peers, const std::map<size_t, Delay>& delays,
                               const StepGrid& grid, std::vector<Straggler>& all) {
  Delay sum;
  std::multimap<Time, size_t, std::greater<>> by_cost;
  for (const auto& [rank, delay] : delays) {
    sum.cost += delay.cost;
    sum.cells += delay.cells;
    sum.steps += delay.steps;
    by_cost.emplace(delay.cost, rank);
  }
  if (!is_worth_naming(sum.cost, sum.cells, grid)) return;
  std::vector<Straggler> separate;
  bool are_all_different = true;
  Time named{0};
  for (auto next = by_cost.begin();
       separate.size() < most_separate_culprits && !reaches(named, share_of_one_culprit, sum.cost); ++next) {
    Straggler one = explain(peers, next->second, delays.at(next->second), false, grid);
    for (const Straggler& known : separate) are_all_different &= !have_same_cause(known, one);
    named += separate.emplace_back(std::move(one)).cost;
  }
  if (are_all_different && reaches(named, share_of_one_culprit, sum.cost)) {
    std::copy_if(separate.begin(), separate.end(), std::back_inserter(all),
                 [&](const Straggler& one) { return is_worth_naming(one.cost, one.late_cells, grid); });
    return;
  }
  Straggler& moving = all.emplace_back(separate[0]);
  for (const auto& [rank, delay] : delays) {
    if (peers.ranks[rank] == separate[0].ranks[0]) continue;
    moving.ranks.push_back(peers.ranks[rank]);
    moving.cells.insert(moving.cells.end(), delay.late_in.begin(), delay.late_in.end());
    charge(*peers.ranks[rank], delay, grid, moving.charges);
    if (moving.cause != "host" || moving.ranks.size() > sampled_peers) continue;
    for (const LineTime& line : lines_of_delay(peers, rank, delay, false, grid)) moving.lines.push_back(line);
  }
  moving.lines = merged(std::move(moving.lines));
  moving.moves = true;
  if (moving.cause == "gpu") {
    moving.cause.clear();
    moving.evidence =
        "No one GPU is at fault. Their kernels of a fixed size are slow then too, so look for other work on "
        "the GPUs, or for a limit on their power.";
  }
  std::sort(moving.cells.begin(), moving.cells.end());
  std::tie(moving.cost, moving.late_cells, moving.late_steps) = std::tie(sum.cost, sum.cells, sum.steps);
}

// Ranks that are slow alike are one finding.
void add_or_join(std::vector<Straggler>& all, const Straggler& added) {
  for (Straggler& known : all) {
    if (!known.lasting || !have_same_cause(known, added)) continue;
    const bool is_lesser = !reaches(added.cost, least_cost_to_join, known.cost);
    // Sharing the work among the peers mends all of them at once.
    if (is_lesser && (added.cause != "imbalance" || known.standards.back() != added.standards[0])) continue;
    known.has_lesser_ranks |= is_lesser;
    known.charges.by_rank.insert(added.charges.by_rank.begin(), added.charges.by_rank.end());
    if (known.standards.back() != added.standards[0]) known.standards.push_back(added.standards[0]);
    return known.ranks.push_back(added.ranks[0]);
  }
  all.push_back(added);
}

using ByCost = std::multimap<Time, Straggler, std::greater<>>;

// Where all ranks draw their batches alike, some have more by chance. Those are taken out of `lasting`.
std::optional<UnevenBatches> batches_among(const Peers& peers, ByCost& lasting, const StepGrid& grid) {
  std::set<const RankSummary*> slow, heavy;
  std::vector<Time> costs;
  for (const auto& [cost, one] : lasting) {
    if (one.computes) (one.cause == "imbalance" ? heavy : slow).insert(one.ranks[0]);
    if (one.cause == "imbalance") costs.push_back(cost);
  }
  RankGroup ranks = peers.ranks;
  std::erase_if(ranks, [&](auto* rank) { return slow.contains(rank); });
  auto of_all = heavy.empty() ? std::nullopt : find_uneven_batches(ranks, peers.roles, grid);
  std::erase_if(ranks, [&](auto* rank) { return heavy.contains(rank); });
  auto of_rest = find_uneven_batches(ranks, peers.roles, grid);
  const bool is_a_spread = has_few_cells(grid) && costs.size() >= least_ranks_of_a_spread &&
                           !reaches(costs[costs.size() / 2], least_cost_to_join, costs[0]);
  if (of_all && (is_a_spread || (of_rest && reaches(of_rest->cost, unevenness_of_the_rest, of_all->cost)))) {
    std::erase_if(lasting, [](const auto& entry) { return entry.second.cause == "imbalance"; });
    return of_all;
  }
  return of_rest && of_rest->moves ? of_rest : std::nullopt;
}

void add_slow_ranks(const Peers& peers, const std::set<const RankSummary*>& suspects, bool have_one_role,
                    const Program& program, Lateness& late) {
  ByCost lasting;
  for (size_t rank = 0; rank < peers.ranks.size(); ++rank) {
    if (auto found = suspects.contains(peers.ranks[rank]) ? lasting_straggler(peers, rank, program.grid)
                                                          : std::nullopt)
      lasting.emplace(found->cost, *found);
  }
  const auto batches = have_one_role ? batches_among(peers, lasting, program.grid) : std::nullopt;
  std::set<const RankSummary*> always_late;
  for (const auto& [cost, straggler] : lasting) {
    always_late.insert(straggler.ranks[0]);
    add_or_join(late.stragglers, straggler);
  }
  if (batches) late.batches.push_back(*batches);
  // Behind a rank that is always late, the others' shorter pauses go unnoticed.
  const Time hidden = lasting.empty() ? Time(0) : divided(lasting.begin()->first, peers.busy[0].own.size());
  add_occasional_stragglers(
      peers, occasional_delays(peers, suspects, always_late, hidden, batches.has_value(), program),
      program.grid, late.stragglers);
}

// They are held against their median or, where most of them are slow, against a fast one.
Peers peers_of(const RankGroup& group, const Roles& roles, const StepGrid& grid) {
  Peers peers(group, roles, grid);
  std::multimap<Time, size_t> ahead;
  for (size_t rank = 0; rank < group.size(); ++rank) {
    const std::vector<Time> leads = Comparison{peers.busy[rank].others, peers.busy[rank].own}.lag();
    const Time lead = -median(peers.busy[rank].lag()) * static_cast<int64_t>(leads.size());
    if (reaches(lead, least_lead, grid.compared_time()) && is_lasting(leads, peers.noise, grid))
      ahead.emplace(lead, rank);
  }
  if (!reaches(ahead.size(), least_fast_ranks, group.size()) || ahead.size() * 2 >= group.size())
    return peers;
  return {group, roles, grid, ahead.begin()->second};
}

}  // namespace

void add_late_peers(const RankGroup& peers, const Roles& roles, const Program& program, Lateness& late) {
  add_slow_ranks(peers_of(peers, roles, program.grid), {peers.begin(), peers.end()}, true, program, late);
}

void add_late_ranks(const RankGroup& suspects, const RankGroup& ranks, const Roles& roles,
                    const Program& program, Lateness& late) {
  add_slow_ranks(Peers(ranks, roles, program.grid), {suspects.begin(), suspects.end()}, false, program, late);
}

}  // namespace gpu_profile
