#include "core/analysis/stragglers/pass.hpp"

#include "core/analysis/stragglers/late_ranks.hpp"
#include "core/analysis/stragglers/remedies.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// The ranks on a slow link lose about as much as each other, and more than those that only share a
// communicator.
constexpr Percent least_lag_on_slow_link{90};
// Half of the ranks may share a communicator with a slow link, so the median would be a slowed one.
constexpr double unslowed_quantile = 0.25;
// Ranks with up to this much of another's traffic have the same role, and differ only by padding.
constexpr Percent most_traffic_of_peer{105};
// Stages are never quite even, so the heaviest has to exceed the next by this much of the time.
constexpr Percent least_stage_imbalance{5};
// Fixing the costliest few changes the rest.
constexpr size_t most_stragglers = 5;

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
  straggler.peers = std::make_shared<RankGroup>(group);
  return straggler;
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
  Finding found = uneven_stage_finding(*role, most, next, program);
  found.remedies = even_out_stages(roles, grid);
  return found;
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
  RankGroup unique;
  const std::vector<RankGroup> roles = roles_of(ranks);
  for (const RankGroup& role : roles) {
    if (role.size() == 1) unique.push_back(role[0]);
    if (role.size() > 1) add_late_peers(role, judged.program, stragglers);
    for (const RankGroup& group : alike_in_traffic(role)) {
      if (auto found = group.size() > 1 ? network_straggler(group, grid, judged.clock_error) : std::nullopt)
        stragglers.push_back(*found);
    }
  }
  if (!unique.empty()) add_late_ranks(unique, ranks, judged.program, stragglers);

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
    find_stragglers({judged.program, ranks, judged.totals, judged.clock_error}, findings);
}

}  // namespace

const Pass stragglers_pass{.read_rank = make_reader<WorkloadReader>, .judge = find_stragglers_of_program};

}  // namespace gpu_profile
