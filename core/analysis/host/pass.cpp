#include "core/analysis/host/pass.hpp"

#include <fmt/core.h>

#include "core/analysis/host/delay_text.hpp"
#include "core/analysis/stragglers/late_ranks.hpp"

namespace gpu_profile {
namespace {

using DelayKind = HostDelay::Kind;

struct DelayRule {
  const char* kind;  // of the finding
  Percent least;     // of a rank's steady time
};

// In the order of HostDelay::Kind. Every program has some short gaps between its kernels, so those need the
// most; pinning memory or dropping a synchronisation is little work, so those need the least.
constexpr std::array delay_rules{DelayRule{"idle-gap", least_idle_in_range},
                                 DelayRule{"idle-gap", {10}},
                                 DelayRule{"launch-bound", {10}},
                                 DelayRule{"synchronising-copies", {2}},
                                 DelayRule{"profiler-overhead", least_overhead},
                                 DelayRule{"pageable-copies", {2}}};
// Fewer are the program's loading and saving, and not its steps.
constexpr uint64_t least_synchronising_copies = 3;

// If other findings have taken less than the rest of a delay, the sentence does not mention them.
constexpr Percent nearly_all_of_delay{90};

struct RankDelay {
  const RankSummary* rank;
  HostDelay delay;
  Time cost;  // over all steady steps, less what earlier findings have charged
};

// The steps that stall are taken to have the delays of the others, besides what makes them stall.
std::vector<RankDelay> delays_left(const RankSummary& rank, const StepGrid& grid, const Findings& earlier) {
  const auto steps = static_cast<int64_t>(std::max<size_t>(grid.steady_steps, 1));
  Charges::OfRank charged;
  for (const Finding& found : earlier) {
    const auto own = found.charges.by_rank.find(rank.identity.rank);
    if (own != found.charges.by_rank.end())
      charged = {charged.idle + own->second.idle * steps, charged.copy + own->second.copy * steps};
  }
  const double all_over_measured =
      grid.slow_steps == 0
          ? 1
          : static_cast<double>(steps) / static_cast<double>(grid.steady_steps - grid.slow_steps);
  std::vector<RankDelay> left;
  for (const HostDelay& delay : rank.get<HostDelays>().found)
    left.push_back({&rank, delay, scaled(delay.tally.total, all_over_measured)});
  // Those findings are about the largest delays, in the range that they name if they name one.
  const auto is_named = [&](const RankDelay& one) {
    return std::any_of(earlier.begin(), earlier.end(), [&](const Finding& found) {
      return !found.range.empty() && found.range == one.delay.range &&
             found.charges.by_rank.contains(rank.identity.rank);
    });
  };
  std::stable_sort(left.begin(), left.end(), [&](const RankDelay& a, const RankDelay& b) {
    return std::pair(is_named(a), a.cost) > std::pair(is_named(b), b.cost);
  });
  for (RankDelay& one : left) {
    Time& due = one.delay.kind == DelayKind::pageable_copies ? charged.copy : charged.idle;
    const Time paid = std::min(due, one.cost);
    due -= paid;
    one.cost -= paid;
  }
  return left;
}

bool is_worth_telling(const RankDelay& one) {
  const HostDelay& delay = one.delay;
  return one.cost > Time(0) &&
         reaches(one.cost, delay_rules.at(static_cast<size_t>(delay.kind)).least, one.rank->steady.total()) &&
         (delay.kind != DelayKind::synchronising_copies || delay.tally.count >= least_synchronising_copies);
}

// Its cost is the mean over all the `ranks`, whose time together is the account.
std::optional<Finding> finding_of(std::vector<RankDelay> alike, const RankGroup& ranks,
                                  const Judged& judged) {
  const Program& program = judged.program;
  Time sum{0}, affected_sum{0};
  for (const RankDelay& one : alike) sum += one.cost;
  std::erase_if(alike, std::not_fn(is_worth_telling));
  if (alike.empty()) return std::nullopt;
  RankGroup affected;
  for (const RankDelay& one : alike) {
    affected.push_back(one.rank);
    affected_sum += one.cost;
  }
  std::stable_sort(alike.begin(), alike.end(),
                   [](const RankDelay& a, const RankDelay& b) { return a.cost < b.cost; });
  const auto& [rank, delay, typical_cost] = alike[(alike.size() - 1) / 2];
  const Time cost = divided(sum, ranks.size());
  const Time whole =
      program.steps ? program.grid.steady.length() : divided(sum_of(steady_breakdown(ranks)), ranks.size());
  const auto amount = [&](Time total) {
    return format_time(program.per_step(total).value_or(total)) + (program.steps ? " a step" : "");
  };
  const std::string share = format_share(cost, whole);
  const std::string how_much =
      affected.size() == ranks.size()
          ? fmt::format("{} ({})", amount(cost), share)
          : fmt::format("{} ({} of all ranks' time)", amount(divided(affected_sum, affected.size())), share);
  const bool is_partly_charged = !reaches(typical_cost, nearly_all_of_delay, delay.tally.total);
  return Finding{
      .kind = delay_rules.at(static_cast<size_t>(delay.kind)).kind,
      .ranks = numbers_of(affected),
      .range = delay.range,
      .cost_total = cost,
      .cost_per_step = program.per_step(cost),
      .text = fmt::format(
          "{} GPU {} for {}{}. {}",
          judged.ranks.size() > 1 ? "On " + name_ranks(numbers_of(affected)) + " the" : "The",
          what_the_gpu_does(delay), how_much, is_partly_charged ? ", besides what other findings count" : "",
          evidence_and_advice(delay, *rank, program.grid.steady_steps - program.grid.slow_steps))};
}

// A rank that still has to wait for a straggler loses nothing by having more of a delay than most ranks have.
void leave_out_hidden(std::vector<RankDelay>& alike, size_t ranks) {
  std::vector<Time> costs(ranks - alike.size());
  for (const RankDelay& one : alike) costs.push_back(one.cost);
  const Time usual = median(std::move(costs));
  for (RankDelay& one : alike) {
    if (reaches(one.rank->steady.wait, least_straggler_cost, one.rank->steady.total()))
      one.cost = std::min(one.cost, usual);
  }
}

// Where the GPU waits in a range in every step, the steps in which that takes longest are the same loss,
// unless they have a period of their own.
void take_over_stalls(std::vector<RankDelay>& alike, const RangePath& range, size_t ranks,
                      Findings& findings) {
  const auto stalls = std::find_if(findings.begin(), findings.end(), [&](const Finding& one) {
    return one.kind == "idle-gap" && one.range == range && !one.period && one.ranks.size() == ranks;
  });
  if (stalls == findings.end() || alike.size() < ranks) return;
  const Time extra = stalls->cost_total.value_or(Time(0));
  if (!std::all_of(alike.begin(), alike.end(),
                   [&](const RankDelay& one) { return is_worth_telling(one) && one.cost > extra; }))
    return;
  findings.erase(stalls);
  for (RankDelay& one : alike) {
    one.cost += extra;
    for (const IdleTime& idle : one.rank->get<HostDelays>().idle) {
      if (idle.range == range)
        one.delay.tally.longest = std::max(one.delay.tally.longest, idle.in_slow_steps.longest);
    }
  }
}

void find_host_delays(const Judged& judged, Findings& findings) {
  RankGroup ranks = judged.ranks;
  std::erase_if(ranks, [](const RankSummary* rank) {
    return rank->has_holes() || rank->process.reduced || !rank->steady.span;
  });
  const bool has_straggler = std::any_of(findings.begin(), findings.end(),
                                         [](const Finding& one) { return one.kind == "straggler"; });
  std::map<std::pair<DelayKind, RangePath>, std::vector<RankDelay>> alike;
  for (const RankSummary* rank : ranks) {
    for (const RankDelay& one : delays_left(*rank, judged.program.grid, findings))
      alike[{one.delay.kind, one.delay.kind == DelayKind::idle_gap ? one.delay.range : RangePath()}]
          .push_back(one);
  }
  for (auto& [key, delays] : alike) {
    if (has_straggler) leave_out_hidden(delays, ranks.size());
    if (key.first == DelayKind::idle_gap) take_over_stalls(delays, key.second, ranks.size(), findings);
    if (auto found = finding_of(std::move(delays), ranks, judged)) findings.push_back(std::move(*found));
  }
}

class HostDelaysReader final : public RankReader {
 public:
  explicit HostDelaysReader(const RankInput& rank)
      : finder_(rank.timeline, rank.tree, rank.program, !rank.process.imported) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    finder_.add(piece, shared.get<Partition>());
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    report.summary.results.put(std::move(finder_).find());
  }

 private:
  HostDelayFinder finder_;
};

}  // namespace

const Pass host_delays_pass{.read_rank = make_reader<HostDelaysReader>};
const Pass host_findings_pass{.judge = find_host_delays, .judges_rank_alone = true};

}  // namespace gpu_profile
