#include "core/analysis/stragglers/straggler_text.hpp"

#include <fmt/core.h>

#include "core/analysis/host/delays.hpp"
#include "core/analysis/host/lines/explanation.hpp"
#include "core/analysis/stragglers/remedies.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// Where the mean lag is this much of the median, the sentence gives both.
constexpr Percent uneven_lag{150};
// The text names this many GPUs, and the JSON all.
constexpr size_t most_named_gpus = 4;
// Batches differ a little in size anyway.
constexpr Percent more_copied_bytes{110};
// A range costs a Python program about this much. A rank's ranges may be why it is slow if it has several
// times as many as its peer, and they would cost a good part of its lag.
constexpr Time cost_of_python_range = 10us;
constexpr Percent many_more_ranges{300}, part_of_lag_in_ranges{25};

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

const char* advice_on_more_work(const Straggler& straggler) {
  if (straggler.is_a_stage) return "Move layers from its stage of the pipeline to the others.";
  if (straggler.lasting || straggler.moves)
    return "Give each rank as much: the same number of samples, of about the same length.";
  return "Spread over all ranks what it does alone in those steps, such as evaluation.";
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
  if (straggler.cause == "gpu")
    return fmt::format("{} GPU is {:.0f}% slower{}: {}.", its, 100 * straggler.slowdown, beside,
                       straggler.evidence);
  if (straggler.starts_late)
    return fmt::format(
        "{} GPU is idle{} although the work has been launched, as when another process has its turn on that "
        "GPU.",
        its, beside);
  if (straggler.cause.empty())
    return fmt::format("{} kernels take longer{}. {}", its, beside, straggler.evidence);
  if (straggler.cause == "imbalance")
    return fmt::format("{} GPU has more to compute{}: {}. {}", its, beside, straggler.evidence,
                       advice_on_more_work(straggler));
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
              (straggler.has_lesser_ranks ? " The figures are those of " + name_ranks({first.identity.rank}) +
                                                ", which has the most."
                                          : "") +
              instrumentation_warning(straggler, judged.ranks),
      .charges = straggler.charges,
      .remedies = remedies_for(straggler)};
  explained.give_to(found);
  // The advice ends these on all ranks, also on those where they are hidden behind the waiting.
  if (found.reason == reason_of(Activity::collecting) || found.reason == reason_of(Activity::compiling) ||
      found.reason == reason_of(Activity::saving))
    found.remedies.push_back(
        {.kind = Remedy::Kind::drop_host_time, .reason = found.reason, .in_stalls = true});
  if (found.cause == "imbalance") found.reason = "more-work";
  if (found.cause == "gpu") blame_gpus(straggler.ranks, found);
  return found;
}

Finding more_work_finding(const char* kind, const RankGroup& ranks, Time cost, const Program& program) {
  const std::optional<Time> per_step = cost_per_step(cost, true, program);
  return {.kind = kind,
          .ranks = numbers_of(ranks),
          .cause = "imbalance",
          .cost_total = per_step ? *per_step * static_cast<int64_t>(program.grid.steady_steps) : cost,
          .cost_per_step = per_step,
          .text = "",
          .reason = "more-work"};
}

void blame_gpus(const RankGroup& ranks, Finding& finding) {
  finding.cause = "gpu";
  finding.reason = "slow-gpu";
  for (const RankSummary* rank : ranks) {
    for (const DeviceTime& device : rank->gpus)
      finding.gpus.push_back({rank->identity.rank, rank->process.host, device.gpu});
  }
  std::stable_sort(finding.gpus.begin(), finding.gpus.end(),
                   [](const auto& a, const auto& b) { return a.rank < b.rank; });
  std::vector<std::string> names;
  for (const auto& [rank, host, gpu] :
       std::span(finding.gpus).first(std::min(finding.gpus.size(), most_named_gpus)))
    names.push_back((gpu.uuid.empty() ? fmt::format("GPU {}", gpu.ordinal) : gpu.uuid) + " on " + host);
  const size_t more = finding.gpus.size() - names.size();
  finding.text += fmt::format(" Have an admin check {}{}, and run elsewhere until then.", join(names, ", "),
                              more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string cost_text(const Finding& finding, const Program& program) {
  if (!finding.cost_per_step || !program.steps) return format_time(finding.cost_total.value_or(Time(0)));
  return fmt::format("{} a step ({})", format_time(*finding.cost_per_step),
                     format_share(*finding.cost_per_step, program.steps->mean));
}

std::string each_step(Time total, const StepGrid& grid) {
  return format_time(divided(total, grid.compared_steps()));
}

}  // namespace gpu_profile
