#include "core/analysis/stragglers/pass.hpp"

#include <set>

#include "core/analysis/host/delays.hpp"
#include "core/analysis/stragglers/straggler_text.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A straggler that costs less of the steady steps is not worth a user's time.
constexpr Percent least_straggler_cost{2};
// Any host has a hiccup or two. So a rank that is late in fewer cells than these has to cost far more.
constexpr size_t least_late_cells = 3;
constexpr Percent least_cost_of_hiccups{20};
// A rank with this much of the occasional delays is named alone. Else the lateness moves from rank to rank.
constexpr Percent share_of_one_culprit{80};
// Ranks with the same cause are one finding if each costs this much of the worst one's.
constexpr Percent least_cost_to_join{75};
// The ranks on a slow link lose about as much as each other, and more than those that only share a
// communicator.
constexpr Percent least_lag_on_slow_link{90};
// Half of the ranks may share a communicator with a slow link, so the median would be a slowed one.
constexpr double unslowed_quantile = 0.25;
// Where most ranks are slow, the median is one of them. The standard is then set by those that are this much
// of the time ahead of it, if they are this many of the ranks; fewer may just have less to do.
constexpr Percent least_lead{10}, least_fast_ranks{20};
// Ranks with up to this much of another's traffic have the same role, and differ only by padding.
constexpr Percent most_traffic_of_peer{105};
// Stages are never quite even, so the heaviest has to exceed the next by this much of the time.
constexpr Percent least_stage_imbalance{5};
// This many peers give the usual idle time in a range, which keeps the work linear in the ranks.
constexpr size_t sampled_peers = 32;
// A rank has more to do, whatever its kernels are, if they have this much of its peer's threads.
constexpr Percent threads_of_more_work{105};
// Fixing the costliest few changes the rest.
constexpr size_t most_stragglers = 5;

Time busy_time(const Cell& cell) {
  return cell.compute + cell.copy + cell.idle;
}

// A group of peers, with each measure of each.
struct Peers {
  Peers(RankGroup group, const StepGrid& grid, std::optional<size_t> fast_rank = {})
      : ranks(std::move(group)),
        busy(compare_cells(ranks, grid, busy_time, fast_rank)),
        compute(compare_cells(ranks, grid, &Cell::compute, fast_rank)),
        copy(compare_cells(ranks, grid, &Cell::copy, fast_rank)),
        idle(compare_cells(ranks, grid, &Cell::idle, fast_rank)),
        wait(compare_cells(ranks, grid, &Cell::whole_wait, fast_rank)) {
    std::vector<size_t> order(ranks.size());
    for (size_t rank = 0; rank < order.size(); ++rank) order[rank] = rank;
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return compute[a].total_own() < compute[b].total_own(); });
    typical = {ranks[order[(order.size() - 1) / 2]], ranks[order[(order.size() - 1) / 2 + 1]]};
    if (fast_rank) typical[0] = fast = ranks[*fast_rank];
  }

  // A rank of middling speed to hold `rank`'s kernels against.
  [[nodiscard]] const RankSummary& reference_for(size_t rank) const {
    return *typical[typical[0] == ranks[rank] ? 1 : 0];
  }

  RankGroup ranks;
  std::vector<Comparison> busy, compute, copy, idle, wait;
  std::array<const RankSummary*, 2> typical{};
  const RankSummary* fast = nullptr;  // if one rank stands for the others
};

// What a rank was late by in some cells.
struct Delay {
  Time cost{0}, compute{0}, copy{0}, idle{0};
  size_t cells = 0;
  Time in_slow_steps{0};           // of the cost
  Charges::OfRank in_other_steps;  // of the idle and copy time

  void add(const Peers& peers, size_t rank, size_t cell, const StepGrid& grid) {
    const auto lag = [&](const std::vector<Comparison>& all) {
      return all[rank].own[cell] - all[rank].others[cell];
    };
    const Cell& own = peers.ranks[rank]->cells[grid.first_compared + cell];
    // A pause after which the rank still had to wait held nobody up.
    const Time pause = std::min(lag(peers.idle) + lag(peers.copy), own.idle + own.copy - own.absorbed);
    const Time late = std::min(lag(peers.busy), lag(peers.compute) + pause);
    cost += late;
    if (grid.slow.length_within(grid.cell(grid.first_compared + cell)) > Time(0)) {
      in_slow_steps += late;
    } else {
      in_other_steps = {in_other_steps.idle + lag(peers.idle), in_other_steps.copy + lag(peers.copy)};
    }
    compute += lag(peers.compute);
    copy += lag(peers.copy);
    idle += lag(peers.idle);
    ++cells;
  }
};

// Where all ranks stall, one of them is bound to be the last. That is a part of the stall.
bool all_stall(const Peers& peers, size_t rank, size_t cell, const Program& program) {
  const StepGrid& grid = program.grid;
  const Interval span = grid.cell(grid.first_compared + cell);
  if (!program.steps || grid.slow.length_within(span) == Time(0)) return false;
  const Time excess =
      grid.time_within(span) - program.steps->median * static_cast<int64_t>(grid.steps_in_cell);
  return 2 * (peers.busy[rank].own[cell] - peers.busy[rank].others[cell]) < excess;
}

void charge(const RankSummary& rank, const Delay& delay, const StepGrid& grid, Charges& charges) {
  const size_t steps = grid.compared_steps() - std::min(grid.compared_steps(), grid.slow_steps);
  const auto each = [&](Time sum) { return divided(std::max(sum, Time(0)), steps); };
  charges.by_rank[rank.identity.rank] = {each(delay.in_other_steps.idle), each(delay.in_other_steps.copy)};
  charges.in_slow_steps += delay.in_slow_steps;
}

Time idle_in(const RankSummary& rank, const RangePath& range) {
  for (const IdleTime& idle : rank.get<HostDelays>().idle) {
    if (idle.range == range) return idle.gaps.total;
  }
  return Time(0);
}

void explain_idle(const Peers& peers, size_t rank, bool lasting, Straggler& straggler) {
  Time best = -never;
  for (const IdleTime& idle : peers.ranks[rank]->get<HostDelays>().idle) {
    std::vector<Time> others;
    const size_t stride = peers.ranks.size() / sampled_peers + 1;
    for (size_t other = 0; other < peers.ranks.size(); other += stride) {
      if (other != rank) others.push_back(idle_in(*peers.ranks[other], idle.range));
    }
    const Time usual = peers.fast != nullptr ? idle_in(*peers.fast, idle.range) : median(others);
    const Time merit =
        lasting ? idle.gaps.total - usual : idle.gaps.longest - divided(usual, peers.idle[rank].own.size());
    if (merit <= best) continue;
    best = merit;
    straggler.range = idle.range;
    straggler.clue = idle.range.empty() ? idle.gaps.clue() : "";
    straggler.own = idle.gaps.total;
    straggler.others = usual;
  }
}

Straggler explain(const Peers& peers, size_t rank, const Delay& delay, bool lasting) {
  Straggler straggler;
  straggler.ranks = {peers.ranks[rank]};
  straggler.reference = &peers.reference_for(rank);
  straggler.cost = delay.cost;
  straggler.late_cells = delay.cells;
  straggler.lasting = lasting;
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
    explain_idle(peers, rank, lasting, straggler);
  } else if (largest == delay.copy) {
    straggler.cause = "copies";
  } else {
    const auto &own = peers.ranks[rank]->get<Workload>(), &usual = straggler.reference->get<Workload>();
    const WorkloadDifference difference = compare_workloads(own, usual);
    const bool same_work =
        lasting ? difference.slower * 2 >= delay.compute : difference.different * 2 < delay.compute;
    // Many kernels take as many threads as the GPU has, whatever their input is. The others then tell.
    const bool is_larger = reaches(own.threads, threads_of_more_work, usual.threads);
    straggler.cause = !same_work || (own.has_sizes && is_larger) ? "imbalance" : own.has_sizes ? "gpu" : "";
    straggler.slowdown = ratio(difference.slower, difference.common);
    if (peers.ranks[rank]->process.reduced || straggler.reference->process.reduced) {
      // Without the kernels themselves, their threads have to tell.
      straggler.slowdown = ratio(straggler.own - straggler.others, straggler.others);
      const double more = static_cast<double>(own.threads) / static_cast<double>(usual.threads + 1) - 1;
      straggler.cause = more * 2 < straggler.slowdown ? "gpu" : "imbalance";
    }
  }
  return straggler;
}

std::optional<Straggler> lasting_straggler(const Peers& peers, size_t rank, const Program& program) {
  const StepGrid& grid = program.grid;
  const std::vector<Time> lag = peers.busy[rank].lag();
  if (!is_lasting(lag, grid)) return std::nullopt;
  Delay delay;
  Time total_lag{0};
  for (size_t cell = 0; cell < lag.size(); ++cell) {
    if (all_stall(peers, rank, cell, program)) continue;
    delay.add(peers, rank, cell, grid);
    total_lag += lag[cell];
  }
  if (delay.cells == 0) return std::nullopt;
  const size_t left_out = lag.size() - delay.cells;
  delay.cost += divided(delay.cost - delay.in_slow_steps, delay.cells) * static_cast<int64_t>(left_out);
  delay.cost = std::min(delay.cost, peers.wait[rank].total_others());
  if (delay.cost * 2 < total_lag || !reaches(delay.cost, least_straggler_cost, grid.compared_time()))
    return std::nullopt;
  const Time half = median(lag) / 2;
  delay.cells =
      static_cast<size_t>(std::count_if(lag.begin(), lag.end(), [&](Time one) { return one > half; }));
  Straggler straggler = explain(peers, rank, delay, true);
  straggler.usual_cost = median(lag);
  // Its usual lag is no part of a stall.
  delay.in_slow_steps -= divided(straggler.usual_cost, grid.steps_in_cell) *
                         static_cast<int64_t>(grid.slow_steps - std::min(left_out, grid.slow_steps));
  delay.in_slow_steps = std::max(delay.in_slow_steps, Time(0));
  charge(*peers.ranks[rank], delay, grid, straggler.charges);
  return straggler;
}

// One that is late now and then, or that is another rank each time, as with garbage collection.
std::optional<Straggler> occasional_straggler(const Peers& peers,
                                              const std::set<const RankSummary*>& suspects, Time lasting_cost,
                                              const Program& program) {
  const StepGrid& grid = program.grid;
  const Time threshold = spike_threshold(peers.busy, grid) + divided(lasting_cost, peers.busy[0].own.size());
  std::map<size_t, Delay> delays;
  Time cost{0};
  size_t cells = 0;
  for (size_t cell = 0; cell < peers.busy[0].own.size(); ++cell) {
    std::optional<size_t> worst;
    for (size_t rank = 0; rank < peers.ranks.size(); ++rank) {
      if (suspects.contains(peers.ranks[rank]) &&
          (!worst || peers.busy[rank].own[cell] > peers.busy[*worst].own[cell]))
        worst = rank;
    }
    Delay one;
    if (worst && !all_stall(peers, *worst, cell, program)) one.add(peers, *worst, cell, grid);
    if (one.cost < threshold || peers.wait[*worst].others[cell] * 2 < one.cost) continue;
    delays[*worst].add(peers, *worst, cell, grid);
    cost += one.cost;
    ++cells;
  }
  const Percent least = cells >= least_late_cells ? least_straggler_cost : least_cost_of_hiccups;
  if (cells == 0 || !reaches(cost, least, grid.compared_time())) return std::nullopt;
  const auto& [rank, delay] =
      *std::max_element(delays.begin(), delays.end(),
                        [](const auto& a, const auto& b) { return a.second.cost < b.second.cost; });
  Straggler straggler = explain(peers, rank, delay, false);
  charge(*peers.ranks[rank], delay, grid, straggler.charges);
  if (reaches(delay.cost, share_of_one_culprit, cost)) return straggler;
  for (const auto& [other, its] : delays) {
    if (other == rank) continue;
    straggler.ranks.push_back(peers.ranks[other]);
    charge(*peers.ranks[other], its, grid, straggler.charges);
  }
  straggler.moves = true;
  straggler.cost = cost;
  straggler.late_cells = cells;
  return straggler;
}

// A slow link slows every rank of each communicator that it is in, so the culprits are the ranks
// whose transfers lose the most: those that all the slow communicators share.
std::optional<Straggler> network_straggler(const RankGroup& group, const StepGrid& grid, Time clock_error) {
  const std::vector<Comparison> whole = compare_cells(group, grid, &Cell::whole_transfer);
  std::multimap<Time, size_t, std::greater<>> slow;
  for (size_t rank = 0; rank < group.size(); ++rank) {
    // A clock that is ahead makes each of its host's transfers seem longer.
    const Time lag = whole[rank].total_lag();
    if (is_lasting(whole[rank].lag(), grid) &&
        divided(lag, group[rank]->get<Workload>().collectives) > clock_error)
      slow.emplace(lag, rank);
  }
  if (slow.empty()) return std::nullopt;
  const auto [most, first] = *slow.begin();
  // Ranks that share a GPU take turns on it, which looks the same.
  const auto shares_gpu = [&, suspect = group[first]](const RankSummary* other) {
    return other != suspect && !other->gpus.empty() && !suspect->gpus.empty() &&
           !other->gpus[0].gpu.uuid.empty() && other->gpus[0].gpu.uuid == suspect->gpus[0].gpu.uuid;
  };
  if (std::any_of(group.begin(), group.end(), shares_gpu)) return std::nullopt;
  Straggler straggler;
  straggler.cause = "network";
  Time exposed{0};
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell)
    exposed += group[first]->cells[cell].transfer;
  std::vector<Time> totals;
  for (const Comparison& rank : whole) totals.push_back(rank.total_own());
  straggler.own = totals[first];
  straggler.others = quantile(totals, unslowed_quantile);
  straggler.cost = std::min(straggler.own - straggler.others, exposed);
  if (!reaches(straggler.cost, least_straggler_cost, grid.compared_time())) return std::nullopt;
  for (const auto& [lag, rank] : slow) {
    if (reaches(lag, least_lag_on_slow_link, most)) straggler.ranks.push_back(group[rank]);
  }
  straggler.late_cells = whole[first].own.size();
  return straggler;
}

// Ranks that are slow alike are one finding.
void add_or_join(std::vector<Straggler>& all, const Straggler& added) {
  for (Straggler& known : all) {
    if (known.cause != added.cause || known.range != added.range ||
        !reaches(added.cost, least_cost_to_join, known.cost))
      continue;
    known.charges.by_rank.insert(added.charges.by_rank.begin(), added.charges.by_rank.end());
    return known.ranks.push_back(added.ranks[0]);
  }
  all.push_back(added);
}

void add_slow_ranks(const Peers& peers, std::set<const RankSummary*> suspects, const Program& program,
                    std::vector<Straggler>& all) {
  std::multimap<Time, Straggler, std::greater<>> lasting;
  for (size_t rank = 0; rank < peers.ranks.size(); ++rank) {
    if (auto found =
            suspects.contains(peers.ranks[rank]) ? lasting_straggler(peers, rank, program) : std::nullopt) {
      lasting.emplace(found->cost, *found);
      suspects.erase(peers.ranks[rank]);
    }
  }
  for (const auto& [cost, straggler] : lasting) add_or_join(all, straggler);
  // Behind a rank that is always late, the others' shorter pauses go unnoticed.
  const Time hidden = lasting.empty() ? Time(0) : lasting.begin()->first;
  if (auto found = occasional_straggler(peers, suspects, hidden, program)) all.push_back(*found);
}

// They are held against their median or, where most of them are slow, against a fast one.
Peers peers_of(const RankGroup& group, const StepGrid& grid) {
  Peers peers(group, grid);
  std::multimap<Time, size_t> ahead;
  for (size_t rank = 0; rank < group.size(); ++rank) {
    const Time lead = -median(peers.busy[rank].lag()) * static_cast<int64_t>(peers.busy[rank].own.size());
    if (reaches(lead, least_lead, grid.compared_time())) ahead.emplace(lead, rank);
  }
  if (!reaches(ahead.size(), least_fast_ranks, group.size()) || ahead.size() * 2 >= group.size())
    return peers;
  return {group, grid, ahead.begin()->second};
}

// Those that move about as many bytes in as many collectives.
std::vector<RankGroup> alike_in_traffic(RankGroup ranks) {
  const auto traffic = [](const RankSummary* rank) {
    return rank->get<Workload>().bus_bytes > 0 ? rank->get<Workload>().bus_bytes
                                               : rank->get<Workload>().collectives;
  };
  std::stable_sort(ranks.begin(), ranks.end(), [&](auto* a, auto* b) { return traffic(a) < traffic(b); });
  std::vector<RankGroup> groups;
  for (const RankSummary* rank : ranks) {
    if (groups.empty() || exceeds(traffic(rank), most_traffic_of_peer, traffic(groups.back()[0])))
      groups.emplace_back();
    groups.back().push_back(rank);
  }
  return groups;
}

// The stages of a pipeline differ by design, so each rank is held against those that run its kernels.
std::vector<RankGroup> roles_of(const RankGroup& ranks) {
  const bool has_stages = std::any_of(ranks.begin(), ranks.end(),
                                      [](const RankSummary* rank) { return rank->get<Workload>().sends; });
  if (has_stages && std::any_of(ranks.begin(), ranks.end(), [](auto* rank) { return rank->process.reduced; }))
    return alike_in_traffic(ranks);
  std::map<uint64_t, RankGroup> by_role;
  for (const RankSummary* rank : ranks) by_role[has_stages ? rank->get<Workload>().role : 0].push_back(rank);
  std::vector<RankGroup> roles;
  for (auto& [role, group] : by_role) roles.push_back(std::move(group));
  return roles;
}

std::optional<Finding> uneven_stages(const std::vector<RankGroup>& roles, const Program& program) {
  const StepGrid& grid = program.grid;
  std::multimap<Time, const RankGroup*> by_compute;
  for (const RankGroup& role : roles) {
    if (role.size() < 2) continue;
    // By the lower median, since a straggler within the stage is a finding of its own.
    std::vector<Time> totals;
    for (const Comparison& rank : compare_cells(role, grid, &Cell::compute))
      totals.push_back(rank.total_own());
    by_compute.emplace(median(totals), &role);
  }
  if (by_compute.size() < 2) return std::nullopt;
  const Time next = std::next(by_compute.rbegin())->first;
  const auto [most, role] = *by_compute.rbegin();
  if (!reaches(most - next, least_stage_imbalance, grid.compared_time())) return std::nullopt;
  return uneven_stage_finding(*role, most, next, program);
}

// The others wait only once, so a lesser straggler costs what they wait beyond the worse ones' lag.
void add_straggler_findings(const std::vector<Straggler>& costliest_first, const Judged& judged,
                            Findings& findings) {
  Time waited{0};
  for (const Straggler& straggler : costliest_first) {
    Finding& found = findings.emplace_back(straggler_finding(straggler, judged));
    if (straggler.cause == "network") continue;
    const Time own = waited == Time(0) ? straggler.cost
                                       : std::clamp(straggler.others_wait - waited, Time(0), straggler.cost);
    if (own < straggler.cost) reduce_cost(found, ratio(own, straggler.cost));
    waited += own;
  }
}

// The ranks ran through the grid's compared steps together.
void find_stragglers(const Judged& judged, Findings& findings) {
  const RankGroup& ranks = judged.ranks;
  const StepGrid& grid = judged.program.grid;
  if (ranks.size() < 2 || grid.cells() == 0) return;
  std::vector<Straggler> stragglers;
  std::set<const RankSummary*> unique;
  const std::vector<RankGroup> roles = roles_of(ranks);
  for (const RankGroup& role : roles) {
    if (role.size() == 1) unique.insert(role[0]);
    if (role.size() > 1)
      add_slow_ranks(peers_of(role, grid), {role.begin(), role.end()}, judged.program, stragglers);
    for (const RankGroup& group : alike_in_traffic(role)) {
      if (auto found = group.size() > 1 ? network_straggler(group, grid, judged.clock_error) : std::nullopt)
        stragglers.push_back(*found);
    }
  }
  if (!unique.empty()) add_slow_ranks(Peers(ranks, grid), unique, judged.program, stragglers);

  // One rank of a server waits for requests on its host, and the others wait for it in a collective.
  if (judged.program.no_steps == NoSteps::as_asked && judged.program.iterations.empty())
    std::erase_if(stragglers, [](const Straggler& one) { return one.cause == "host"; });
  std::stable_sort(stragglers.begin(), stragglers.end(),
                   [](const auto& a, const auto& b) { return a.cost > b.cost; });
  stragglers.resize(std::min(stragglers.size(), most_stragglers));
  add_straggler_findings(stragglers, judged, findings);
  if (auto stages = uneven_stages(roles, judged.program)) findings.push_back(*stages);
}

class WorkloadReader final : public RankReader {
 public:
  explicit WorkloadReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    add_steady_work(piece, rank_.grid, by_config_);
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    report.summary.results.put(workload_of(last_piece, by_config_, rank_.collectives, rank_.grid));
  }

 private:
  const RankInput& rank_;
  std::vector<KernelTotal> by_config_;
};

// A rank that lacks most of the steady steps, or some of its records, would seem idle beside its peers.
bool is_comparable(const RankSummary& rank, Interval steady) {
  return rank.gpu_time && rank.gpu_time->span && !rank.has_holes() &&
         rank.gpu_time->span->within(steady).length() * 2 > steady.length();
}

void find_stragglers_of_program(const Judged& judged, Findings& findings) {
  std::map<int, RankGroup> by_replica;  // none waits for another
  for (const RankSummary* rank : judged.ranks) {
    if (is_comparable(*rank, judged.program.grid.compared()))
      by_replica[replica_of(rank->process)].push_back(rank);
  }
  for (const auto& [replica, ranks] : by_replica)
    find_stragglers({judged.program, ranks, judged.clock_error}, findings);
}

}  // namespace

const Pass stragglers_pass{.read_rank = make_reader<WorkloadReader>, .judge = find_stragglers_of_program};

}  // namespace gpu_profile
