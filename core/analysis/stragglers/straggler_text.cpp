#include "core/analysis/stragglers/straggler_text.hpp"

#include <fmt/core.h>

#include "core/analysis/counters/counters.hpp"
#include "core/analysis/host/delays.hpp"
#include "core/analysis/host/lines/explanation.hpp"
#include "core/analysis/stragglers/remedies.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

// Where the mean lag is this much of the median, the sentence gives both.
constexpr Percent uneven_lag{150};
// Healthy GPUs' clocks differ by less than this.
constexpr double slow_clock = 0.97;
// In percent of the time at work. Healthy GPUs touch their power limit too, so throttling is blamed only from
// the first figure on and, unless the clock is slow, only if it is more than the peer's by the second.
constexpr double least_throttling = 5, least_throttling_over_peer = 10;
// Batches differ a little in size anyway.
constexpr Percent more_copied_bytes{110};
// A range costs a Python program about this much. A rank's ranges may be why it is slow if it has several
// times as many as its peer, and they would cost a good part of its lag.
constexpr Time cost_of_python_range = 10us;
constexpr Percent many_more_ranges{300}, part_of_lag_in_ranges{25};

std::string each_step(Time total, const StepGrid& grid) {
  return format_time(divided(total, grid.compared_steps()));
}

// A lag that lasts is also there in the steps that were not compared.
std::optional<Time> cost_per_step(Time cost, bool lasting, const Program& program) {
  if (!program.steps) return std::nullopt;
  return divided(cost, lasting ? program.grid.compared_steps() : program.grid.steady_steps);
}

std::string opening(const Straggler& straggler, const Program& program) {
  const StepGrid& grid = program.grid;
  const size_t late = straggler.lasting ? straggler.late_cells * grid.steps_in_cell : straggler.late_steps;
  const std::optional<Time> per_step = cost_per_step(straggler.cost, straggler.lasting, program);
  const std::string share =
      program.steps ? "a step (" + format_share(per_step.value_or(Time(0)), program.steps->mean) + ")" : "";
  const std::string how_often =
      grid.steps_in_cell == 0 ? "of " + format_time(grid.compared_time())
      : straggler.usual_cost > Time(0) &&
              exceeds(straggler.cost, uneven_lag,
                      straggler.usual_cost * static_cast<int64_t>(grid.end_compared - grid.first_compared))
          ? share + " on average: " + format_time(divided(straggler.usual_cost, grid.steps_in_cell)) +
                " in most steps, and far more in some"
      : straggler.lasting && grid.steps_in_cell > 1 ? share + ", all along"
      : late == 0                                   ? share + " on average, now and then"
      : late == grid.compared_steps()               ? share + ", in every step"
      : straggler.lasting
          ? fmt::format("{}, in {} of the {} steps that were compared", share, late, grid.compared_steps())
          : fmt::format("{} on average: {} at a time, in {} of {} steps", share,
                        format_time(divided(straggler.cost, late)), late, grid.steady_steps);
  const std::string who = straggler.moves
                              ? "One rank after another (" + name_ranks(numbers_of(straggler.ranks)) + ")"
                              : capitalised(name_with_places(straggler.ranks));
  return fmt::format("{} make{} the others wait {} {}.", who,
                     straggler.ranks.size() == 1 || straggler.moves ? "s" : "",
                     format_time(per_step.value_or(straggler.cost)), how_often);
}

// Empty unless NVML saw the GPU held back, and clearly more than the one that it is compared with.
std::string throttling(const Straggler& straggler) {
  namespace gauge = recording::gauge;
  const auto mean = [](const RankSummary* rank, const char* name) {
    const CounterValue* value = rank != nullptr ? rank->get<CounterValues>().find(name) : nullptr;
    return value != nullptr ? value->value() : 0;
  };
  const RankSummary* slow = straggler.ranks[0];
  const double clock = mean(slow, gauge::sm_clock), usual = mean(straggler.reference, gauge::sm_clock);
  const bool runs_slower = clock > 0 && clock < slow_clock * usual;
  const std::string clocks =
      fmt::format("at {:.0f} MHz, and another at {:.0f} MHz", clock / 1e6, usual / 1e6);
  for (const auto& [name, cause] : {std::pair{gauge::throttled_by_heat, "heat"},
                                    {gauge::throttled_by_hardware, "a hardware slowdown"},
                                    {gauge::throttled_by_power, "its power limit"}}) {
    if (const double share = mean(slow, name);
        share >= least_throttling &&
        (runs_slower || share > mean(straggler.reference, name) + least_throttling_over_peer))
      return fmt::format("it was throttled by {} for {:.0f}% of its work{}", cause, share,
                         runs_slower ? ", and ran " + clocks : "");
  }
  return runs_slower ? "it was not throttled, but ran " + clocks + "; check its clock settings" : "";
}

std::string reason(const Straggler& straggler, const StepGrid& grid, const Explanation& explained) {
  const char* its = straggler.ranks.size() == 1 || straggler.moves ? "Its" : "Their";
  const std::string beside = straggler.moves ? ""
                                             : fmt::format(" ({}, others {})", each_step(straggler.own, grid),
                                                           each_step(straggler.others, grid));
  if (straggler.cause == "host") {
    if (explained.where || !explained.reason.empty())
      return fmt::format("{} GPU is idle{}{}. {}", its, in_range(straggler.range), beside, explained.text);
    return fmt::format("{} GPU is idle{}{}: the cause is on {} host side.{}{}", its,
                       in_range(straggler.range), beside, lower_case(its), straggler.clue,
                       explained.text.empty() ? "" : " " + explained.text);
  }
  if (straggler.cause == "gpu") {
    const std::string by = straggler.moves ? "" : fmt::format(" {:.0f}%", 100 * straggler.slowdown);
    const std::string throttled = straggler.moves ? "" : throttling(straggler);
    return fmt::format(
        "{} GPU runs the same kernels, with the same launch sizes,{} slower{}: {}.", its, by, beside,
        throttled.empty()
            ? "unless its inputs are larger, check its clocks and temperature, and whether it is shared"
            : throttled);
  }
  if (straggler.starts_late)
    return fmt::format(
        "{} GPU is idle{} although the work has been launched, as when another process has its turn on that "
        "GPU.",
        its, beside);
  if (straggler.cause.empty())
    return fmt::format(
        "{} kernels take longer{}. The trace has no launch sizes, so it does not show whether that is more "
        "work or a slower GPU.",
        its, beside);
  if (straggler.cause == "imbalance")
    return fmt::format("{} GPU has more to compute{}: the work is divided unevenly.", its, beside);
  if (straggler.cause == "network")
    return fmt::format("{} transfers take longer{}: check the links and the NIC.", its, beside);
  const bool more_bytes = exceeds(straggler.ranks[0]->get<Workload>().copied_bytes, more_copied_bytes,
                                  straggler.reference->get<Workload>().copied_bytes);
  return fmt::format("{} copies take longer{}: {}.", its, beside,
                     more_bytes ? "they move more bytes"
                                : "check the PCIe link, and that the memory is pinned and near the GPU");
}

// People often profile one rank more closely, and thereby slow it.
std::string instrumentation_warning(const Straggler& straggler, const RankGroup& all) {
  const RankSummary& slow = *straggler.ranks[0];
  if (straggler.reference == nullptr || straggler.moves) return "";
  const auto shared =
      std::count_if(all.begin(), all.end(), [](auto* rank) { return rank->process.shares_cupti; });
  if (slow.process.shares_cupti && static_cast<size_t>(shared) <= straggler.ranks.size())
    return " Careful: no other rank runs a second profiler, such as torch.profiler, which may be all that "
           "slows it.";
  const uint64_t own = slow.get<HostDelays>().ranges;
  const uint64_t usual = straggler.reference->get<HostDelays>().ranges;
  if (exceeds(own, many_more_ranges, usual) &&
      exceeds(static_cast<int64_t>(own - usual) * cost_of_python_range, part_of_lag_in_ranges,
              straggler.cost)) {
    return fmt::format(
        " Careful: it has {} where others have {}, and that instrumentation may be all that slows it.",
        counted(own, "NVTX range"), format_count(usual));
  }
  return "";
}

}  // namespace

Finding straggler_finding(const Straggler& straggler, const Judged& judged) {
  const Program& program = judged.program;
  const std::optional<Time> per_step = cost_per_step(straggler.cost, straggler.lasting, program);
  const RankSummary& first = *straggler.ranks[0];
  const Explanation explained =
      explain_lines(straggler.lines, judged.totals.get<LineBook>(), first,
                    straggler.cause == "host" && first.get<IdleLines>().has_samples);
  Finding found{
      .kind = "straggler",
      .ranks = numbers_of(straggler.ranks),
      .cause = straggler.cause,
      .range = straggler.range,
      .cost_total = per_step ? *per_step * static_cast<int64_t>(program.grid.steady_steps) : straggler.cost,
      .cost_per_step = per_step,
      .text = opening(straggler, program) + " " + reason(straggler, program.grid, explained) +
              instrumentation_warning(straggler, judged.ranks),
      .charges = straggler.charges,
      .remedies = remedies_for(straggler)};
  explained.give_to(found);
  return found;
}

Finding uneven_stage_finding(const RankGroup& stage, Time compute, Time next, const Program& program) {
  const StepGrid& grid = program.grid;
  const std::optional<Time> per_step = cost_per_step(compute - next, true, program);
  return {"uneven-stages",
          numbers_of(stage),
          "imbalance",
          {},
          per_step ? *per_step * static_cast<int64_t>(grid.steady_steps) : compute - next,
          per_step,
          fmt::format("The stage of {} computes for {}{}, and the next heaviest for {}. Move work from it to "
                      "the other stages.",
                      name_ranks(numbers_of(stage)), each_step(compute, grid),
                      grid.steps_in_cell > 0 ? " a step" : "", each_step(next, grid)),
          {}};
}

}  // namespace gpu_profile
