#include "core/analysis/stragglers/evidence.hpp"

#include <fmt/core.h>

#include "core/analysis/counters/counters.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

// The optimizer waits for memory, which a low clock slows less than it does arithmetic. So it counts as
// slowed from a third of the rank's slowdown on, and as slowed in part from a tenth.
constexpr double optimizer_slowed = 1.0 / 3, optimizer_slowed_in_part = 0.1;
// Healthy GPUs differ by up to the first. With few cells the noise is unknown, and it takes the second.
constexpr double least_optimizer_slowdown = 0.02, least_optimizer_slowdown_in_few = 0.1;
constexpr size_t few_slow_cells = 3;
constexpr double optimizer_standard_errors = 3;
// The time of a shorter one is mostly that of starting its kernels.
constexpr Time shortest_optimizer = 50us;
// Optimizers whose threads differ by more have shards of different sizes.
constexpr Percent most_threads_of_like_optimizer{105};
// As parts of the rank's own slowdown.
constexpr double partners_slowed = 0.5, partners_not_slowed = 0.25;

// Healthy GPUs' clocks differ by less than this.
constexpr double slow_clock = 0.97;
// In percent of the time at work. Healthy GPUs touch their power limit too, so throttling is blamed only from
// the first figure on and, unless the clock is slow, only if it is more than the peer's by the second.
constexpr double least_throttling = 5, least_throttling_over_peer = 10;
// A mean over time, so this is one more process for half of it.
constexpr double least_more_processes = 0.5;

bool have_like_optimizers(const SlowCell& one) {
  const auto [fewer, more] =
      std::minmax(one.own->get<Workload>().fixed_threads, one.other->get<Workload>().fixed_threads);
  return fewer > 0 && !exceeds(more, most_threads_of_like_optimizer, fewer);
}

void weigh_optimizer(const std::vector<SlowCell>& cells, const Roles& roles, CellEvidence& evidence) {
  CommonTime sum;
  double squares = 0;
  bool same_weights = true;
  for (const SlowCell& one : cells) {
    if (!have_like_optimizers(one)) return;
    const Time own = one.own->get<Workload>().cells[one.cell].fixed;
    const Time other = one.other->get<Workload>().cells[one.cell].fixed;
    sum = {sum.own + own, sum.other + other};
    squares += std::pow(static_cast<double>((own - other).count()), 2);
    same_weights &= evidence.has_sizes || roles.have_same_weights(*one.own, *one.other);
  }
  if (divided(sum.other, cells.size()) < shortest_optimizer) return;
  const auto count = static_cast<double>(cells.size());
  const double variance =
      std::max(squares - std::pow(static_cast<double>(sum.slower().count()), 2) / count, 0.0);
  const double noise =
      optimizer_standard_errors * std::sqrt(variance) / static_cast<double>(sum.other.count());
  const double slowdown = evidence.optimizer_slowdown = sum.slowdown();
  const double least =
      cells.size() < few_slow_cells ? least_optimizer_slowdown_in_few : least_optimizer_slowdown;
  if (slowdown >= std::max({least, noise, optimizer_slowed_in_part * evidence.slowdown})) {
    if (same_weights)
      evidence.optimizer = slowdown >= optimizer_slowed * evidence.slowdown ? Slowed::yes : Slowed::partly;
  } else if (slowdown < optimizer_slowed * evidence.slowdown && slowdown + noise < evidence.slowdown) {
    evidence.optimizer = Slowed::no;
  }
}

// Each is held against its own peers, since those of a pipeline are in other stages.
Slowed weigh_partners(const std::vector<SlowCell>& cells, const Roles& roles, GroupRole role,
                      double slowdown) {
  CommonTime own, theirs;
  const auto add = [&](CommonTime& sum, const RankSummary& rank, size_t cell) {
    sum = {sum.own + rank.cells[cell].compute, sum.other + roles.usual_compute(rank, cell)};
  };
  const RankSummary* last = nullptr;
  RankGroup partners;
  for (const SlowCell& one : cells) {
    if (std::exchange(last, one.own) != one.own) partners = roles.partners(*one.own, role);
    add(own, *one.own, one.cell);
    for (const RankSummary* partner : partners) add(theirs, *partner, one.cell);
  }
  // Where most ranks are slow, or it has no peers, their median shows nothing.
  if (theirs.other == Time(0) || own.slowdown() * 2 < slowdown) return Slowed::unknown;
  return theirs.slowdown() >= partners_slowed * own.slowdown()      ? Slowed::yes
         : theirs.slowdown() < partners_not_slowed * own.slowdown() ? Slowed::no
                                                                    : Slowed::partly;
}

double mean_of_gauge(const RankSummary& rank, const char* name) {
  const CounterValue* value = rank.get<CounterValues>().find(name);
  return value != nullptr ? value->value() : 0;
}

}  // namespace

CellEvidence weigh_cells(const std::vector<SlowCell>& cells, const Roles& roles) {
  CellEvidence evidence;
  CommonTime compute;
  double threads = 0, usual_threads = 0;
  for (const SlowCell& one : cells) {
    const auto &own = one.own->get<Workload>(), &other = one.other->get<Workload>();
    compute.own += one.own->cells[one.cell].compute;
    compute.other += one.other->cells[one.cell].compute;
    threads += static_cast<double>(own.cells[one.cell].threads);
    usual_threads += static_cast<double>(other.cells[one.cell].threads);
    evidence.has_sizes &= own.has_sizes;
    evidence.shares_gpu |= roles.shares_gpu(*one.own);
  }
  evidence.slowdown = compute.slowdown();
  evidence.growth = threads / std::max(usual_threads, 1.0) - 1;
  weigh_optimizer(cells, roles, evidence);
  const Slowed tensor = weigh_partners(cells, roles, GroupRole::tensor, evidence.slowdown);
  const Slowed pipeline = weigh_partners(cells, roles, GroupRole::pipeline, evidence.slowdown);
  // A tensor group that is slow by itself may have a hot host, or inputs that only its stage sees.
  evidence.partners = tensor == Slowed::unknown                         ? pipeline
                      : tensor == Slowed::yes && pipeline == Slowed::no ? Slowed::partly
                                                                        : tensor;
  return evidence;
}

GaugeEvidence weigh_gauges(const RankSummary& own, const RankSummary& other) {
  namespace gauge = recording::gauge;
  const double clock = mean_of_gauge(own, gauge::sm_clock), usual = mean_of_gauge(other, gauge::sm_clock);
  const bool runs_slower = clock > 0 && clock < slow_clock * usual;
  const double processes = mean_of_gauge(other, gauge::processes);
  GaugeEvidence evidence{
      .is_known = clock > 0 && usual > 0,
      .clock_slowdown = runs_slower ? usual / clock - 1 : 0,
      .has_guest = processes > 0 && mean_of_gauge(own, gauge::processes) >= processes + least_more_processes,
      .text = ""};
  const std::string clocks =
      fmt::format("at {:.0f} MHz, and another at {:.0f} MHz", clock / 1e6, usual / 1e6);
  for (const auto& [name, cause] : {std::pair{gauge::throttled_by_heat, "heat"},
                                    {gauge::throttled_by_hardware, "a hardware slowdown"},
                                    {gauge::throttled_by_power, "its power limit"}}) {
    const double share = mean_of_gauge(own, name);
    if (share < least_throttling ||
        (!runs_slower && share <= mean_of_gauge(other, name) + least_throttling_over_peer))
      continue;
    evidence.is_protected = name != gauge::throttled_by_power;
    evidence.text = fmt::format("it was throttled by {} for {:.0f}% of its work{}", cause, share,
                                runs_slower ? ", and ran " + clocks : "");
    return evidence;
  }
  if (runs_slower) evidence.text = "it was not throttled, but ran " + clocks;
  return evidence;
}

}  // namespace gpu_profile
