#include "core/analysis/stragglers/pass.hpp"

#include "core/analysis/stragglers/experts.hpp"
#include "core/analysis/stragglers/late_ranks.hpp"
#include "core/analysis/stragglers/links.hpp"
#include "core/analysis/stragglers/rounds.hpp"
#include "core/analysis/stragglers/stages.hpp"
#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

// Fixing the costliest few changes the rest.
constexpr size_t most_stragglers = 5;
// Uneven experts also show in the sums over a step. A hot rank is late by up to twice what the average rank
// waits, and batches seem uneven by up to that waiting. Both figures have room for noise.
constexpr Percent lag_of_hot_experts{250}, batches_cost_of_experts{125};
constexpr Percent least_cost_of_turns{10};

// Ranks on one GPU wait for their turns on it, and never quite equally. A turn also lengthens the kernel that
// it interrupts, and moves work across the edge of a step, so in single steps it looks like more work.
void leave_out_turns(const Roles& roles, const StepGrid& grid, Lateness& late) {
  const auto may_be_turns = [&](const RankSummary* rank, Time cost) {
    return roles.shares_gpu(*rank) && !reaches(cost, least_cost_of_turns, grid.compared_time());
  };
  std::erase_if(late.stragglers, [&](const Straggler& one) {
    return (one.starts_late || (one.computes && (!one.lasting || one.cause.empty()))) &&
           may_be_turns(one.ranks[0], one.cost);
  });
  std::erase_if(late.batches, [&](const UnevenBatches& one) { return may_be_turns(one.ranks[0], one.cost); });
}

void leave_to_experts(const Finding& experts, const StepGrid& grid, Lateness& late) {
  const Time waited = experts.cost_per_step
                          ? *experts.cost_per_step * static_cast<int64_t>(grid.compared_steps())
                          : experts.cost_total.value_or(Time(0));
  std::erase_if(late.stragglers, [&](const Straggler& one) {
    return one.computes && one.cause != "gpu" && one.ranks[0]->get<ExpertTurns>().turns > 0 &&
           !exceeds(one.cost, lag_of_hot_experts, waited);
  });
  std::erase_if(late.batches, [&](const UnevenBatches& one) {
    return !exceeds(one.cost, batches_cost_of_experts, waited);
  });
}

// Uneven micro-batches also make a rank the heaviest now and then, or by chance all along. That is a finding
// of its own only if it costs more than they do.
std::optional<Finding> batches_finding(Lateness& late, const Roles& roles, const Judged& judged) {
  const std::optional<UnevenMicroBatches> within_steps = find_uneven_micro_batches(roles, judged);
  std::erase_if(late.stragglers, [&](const Straggler& one) {
    return within_steps && one.computes &&
           (one.lasting ? one.cause == "imbalance" && one.cost < within_steps->cost : one.cause != "gpu");
  });
  std::set<const RankSummary*> slow;
  for (const Straggler& one : late.stragglers) {
    if (one.computes && one.lasting) slow.insert(one.ranks.begin(), one.ranks.end());
  }
  return uneven_batches_finding(late.batches, within_steps, slow, roles, judged);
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
  const Roles roles(ranks, judged.program);
  Lateness late;
  std::vector<Straggler>& stragglers = late.stragglers;
  RankGroup unique;
  for (const RankGroup& peers : roles.sets()) {
    if (peers.size() == 1) unique.push_back(peers[0]);
    if (peers.size() > 1) add_late_peers(peers, roles, judged.program, late);
    add_slow_links(peers, roles, judged, stragglers);
  }
  if (!unique.empty()) add_late_ranks(unique, ranks, roles, judged.program, late);
  const std::optional<Finding> experts = uneven_experts(roles, judged.program);
  if (experts) leave_to_experts(*experts, grid, late);

  // One rank of a server waits for requests on its host, and the others wait for it in a collective.
  if (judged.program.no_steps == NoSteps::as_asked && judged.program.iterations.empty())
    std::erase_if(stragglers, [](const Straggler& one) { return one.cause == "host"; });
  leave_out_turns(roles, grid, late);
  const std::optional<Finding> batches = batches_finding(late, roles, judged);
  std::stable_sort(stragglers.begin(), stragglers.end(),
                   [](const auto& a, const auto& b) { return a.cost > b.cost; });
  stragglers.resize(std::min(stragglers.size(), most_stragglers));
  add_straggler_findings(stragglers, judged, findings);
  for (const std::optional<Finding>& uneven : {uneven_stages(roles, judged.program), batches, experts}) {
    if (uneven) findings.push_back(*uneven);
  }
}

void find_stragglers_of_replica(const Judged& judged, Findings& findings) {
  if (judged.ranks.size() < 2 || judged.program.grid.cells() == 0) return;
  const std::optional<Rounds> rounds = rounds_of(judged);
  if (!rounds) return find_stragglers(judged, findings);
  const size_t earlier = findings.size();
  find_stragglers({rounds->program, rounds->group(), judged.totals, judged.clock_error}, findings);
  for (Finding& found : std::span(findings).subspan(earlier)) rounds->translate(found, judged.program.grid);
}

class WorkloadReader final : public RankReader {
 public:
  explicit WorkloadReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    work_.add(piece);
    passes_.add(piece);
    experts_.add(shared.get<Partition>());
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    report.summary.results.put(std::move(work_).finish(last_piece, rank_.collectives));
    report.summary.results.put(std::move(experts_).finish());
    report.summary.results.put(passes_.finish());
  }

 private:
  const RankInput& rank_;
  WorkloadSums work_{rank_.grid};
  ExpertSums experts_{rank_};
  PassSums passes_{rank_.grid};
};

// A rank that lacks most of the steady steps, or some of its records, would seem idle beside its peers.
bool is_comparable(const RankSummary& rank, const StepGrid& grid) {
  Time own{0};
  for (size_t index = grid.first_compared; index < grid.end_compared; ++index)
    own += rank.cells[index].total();
  return rank.gpu_time && rank.gpu_time->span && !rank.has_holes() && own * 2 > grid.compared_time();
}

void find_stragglers_of_program(const Judged& judged, Findings& findings) {
  std::map<int, RankGroup> by_replica;  // none waits for another
  for (const RankSummary* rank : judged.ranks) {
    if (is_comparable(*rank, judged.program.grid)) by_replica[replica_of(rank->process)].push_back(rank);
  }
  for (const auto& [replica, ranks] : by_replica)
    find_stragglers_of_replica({judged.program, ranks, judged.totals, judged.clock_error}, findings);
}

}  // namespace

const Pass stragglers_pass{.read_rank = make_reader<WorkloadReader>, .judge = find_stragglers_of_program};

}  // namespace gpu_profile
